package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

const addressKey = "scalerAddress"

// An entry is a ScaledObject with a trigger of ours, parsed.
type entry struct {
	catalog.Definition
	scope  *scope
	object *scaledObject
	// trusted means that Settings come from a version with no mistakes.
	trusted bool
	// verdict is that of the spec in the current table.
	verdict string
}

// define returns nil for an object that is none of Rouse's business.
func (s *Source) define(sc *scope, ref model.Ref, so *scaledObject) *entry {
	before := s.entries[ref]
	if before != nil && before.object == so {
		return before
	}
	ours := slices.DeleteFunc(slices.Clone(so.Spec.Triggers), func(t trigger) bool {
		return t.Type != "external" && t.Type != "external-push" || !s.claims(t.Metadata[addressKey])
	})
	if len(ours) == 0 {
		return nil
	}

	e := &entry{scope: sc, object: so}
	e.Ref, e.Created = ref, so.Metadata.CreationTimestamp.Time
	target := model.Target{Name: so.Spec.ScaleTargetRef.Name, MaxReplicaCount: so.Spec.MaxReplicaCount}
	e.Settings, e.Invalid = model.ParseTrigger(ours[0].Metadata, target, s.Defaults)
	switch {
	case len(ours) > 1:
		e.Invalid = fmt.Errorf("triggers: %d of them lead to Rouse; keep one", len(ours))
	case ours[0].MetricType == "Value":
		e.Invalid = errors.New(`metricType: "Value": would multiply the replicas by themselves; use AverageValue`)
	}
	if ours[0].Type == "external" {
		e.Warnings = append(e.Warnings, "the trigger's type is external, so a wake waits for KEDA's next poll; external-push wakes sooner")
	}

	switch {
	case e.Invalid == nil:
		e.trusted = true
	case before != nil && before.trusted && before.object.Metadata.UID == so.Metadata.UID:
		e.Settings, e.trusted = before.Settings, true
	default:
		e.Unwakeable = errors.New("its settings are invalid; the events of its ScaledObject say why")
	}
	return e
}

// claims reports whether a scalerAddress leads to this install.
func (s *Source) claims(address string) bool {
	if _, rest, ok := strings.Cut(address, ":///"); ok { // gRPC's "dns:///host:port".
		address = rest
	}
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return slices.ContainsFunc(s.Claims, func(claim string) bool {
		return address == claim || strings.HasPrefix(address, claim+".")
	})
}

func (e *entry) sibling(name string) model.Ref {
	return model.Ref{Namespace: e.Ref.Namespace, Name: name}
}

// spec joins the entry with the present state of its workload.
func (e *entry) spec() catalog.Spec {
	spec := catalog.Spec{Definition: e.Definition}
	ref := e.sibling(e.Settings.Service)
	var err error
	spec.Workload, err = findPods(ref, &e.Settings, e.scope.services.get(ref), e.scope.slices.group(ref))
	if err != nil {
		spec.Warnings = append(slices.Clip(spec.Warnings), err.Error())
		spec.Unwakeable = cmp.Or(spec.Unwakeable, err)
	}
	if target := e.object.Spec.ScaleTargetRef; target.isDeployment() {
		if d := e.scope.deployments.get(e.sibling(target.Name)); d != nil {
			spec.Workload.Replicas = d.Spec.Replicas
		} else {
			spec.Missing = fmt.Errorf("its Deployment %q does not exist", target.Name)
		}
	}
	return spec
}

// verdict sums up what other objects can change in a spec's Definition.
func verdict(spec catalog.Spec) string {
	return fmt.Sprint(spec.Missing, spec.Unwakeable, spec.Warnings)
}
