package watch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// An entry is a ScaledObject with a trigger of ours, parsed.
type entry struct {
	catalog.Spec
	scope  *scope
	object *scaledObject
	// trusted means that Settings come from a version with no mistakes.
	trusted bool
	kserve  bool
	deleted time.Time // Set for an entry that outlives its object.
	// fingerprint is that of the entry in the current table.
	fingerprint string

	pods    model.Ref // Its podGroup, if it has one.
	history podHistory
}

// define returns nil for an object that is none of Rouse's business.
func (s *Source) define(sc *scope, ref model.Ref, so *scaledObject) *entry {
	before := s.entries[ref]
	if before != nil && before.object == so {
		return before
	}
	target := model.Ref{Namespace: ref.Namespace, Name: so.Spec.ScaleTargetRef.Name}
	read := so.Spec.Read(ref.Namespace, inferenceService(so, sc.deployments.get(target)), s.Claims, s.Defaults)
	if read == nil {
		return nil
	}
	trigger := so.Spec.Triggers[read.Trigger]
	e := &entry{scope: sc, object: so, kserve: model.IsKServe(trigger.Metadata)}
	e.Ref, e.Created, e.Settings, e.Invalid = ref, so.Metadata.CreationTimestamp.Time, read.Settings, read.Err()
	for _, w := range read.Warnings {
		e.Warnings = append(e.Warnings, w.String())
	}
	if before != nil {
		e.history = before.history
	}
	e.UID = so.Metadata.UID
	e.Scale.Down, e.Orders.Schedules = read.ScaleDown, read.Schedules
	e.readOrders(before, time.Now())
	e.Multiplied = trigger.MetricType == "Value"
	if trigger.Type == "external" {
		e.PollInterval = so.Spec.Timers().Poll
	}

	switch {
	case e.Invalid == nil:
		e.trusted = true
	case before != nil && before.trusted && before.object.Metadata.UID == so.Metadata.UID:
		e.Settings, e.trusted, e.LastGood = before.Settings, true, true
		// KEDA goes by the object as it is now.
		e.Settings.MinReplicaCount = min(read.Settings.MinReplicaCount, e.Settings.MaxReplicas)
		e.Settings.MinActiveCount = min(read.Settings.MinActiveCount, e.Settings.MaxReplicas)
	default:
		e.WakeErr = errors.New("its settings are invalid; the events of its ScaledObject say why")
	}
	return e
}

func (e *entry) sibling(name string) model.Ref {
	return model.Ref{Namespace: e.Ref.Namespace, Name: name}
}

func (e *entry) target() model.Ref { return e.sibling(e.object.Spec.ScaleTargetRef.Name) }

// spec joins an entry with the present state of its workload.
func (s *Source) spec(e *entry) catalog.Entry {
	spec := catalog.Entry{Spec: e.Spec}
	spec.Warnings, e.pods = slices.Clip(spec.Warnings), model.Ref{}
	if !e.deleted.IsZero() {
		spec.Missing = errStopped
		return spec
	}

	ref := e.sibling(e.Settings.Service)
	svc := e.scope.services.get(ref)
	var err error
	spec.Status, err = findPods(ref, &e.Settings, svc, e.scope.slices.group(ref))
	takesTraffic := e.Settings.TakesRequests()
	if err != nil && (takesTraffic || e.Settings.PodMetric != "") {
		spec.Warnings = append(spec.Warnings, err.Error())
		spec.Status.Problems.Service = err.Error()
	}
	if takesTraffic {
		spec.WakeErr = cmp.Or(spec.WakeErr, err)
	}

	var d *deployment
	if target := e.object.Spec.ScaleTargetRef; !target.IsDeployment() {
		s.scales.get(e.Ref).describe(&spec, target)
	} else if d = e.scope.deployments.get(e.target()); d == nil {
		spec.Missing = fmt.Errorf("its Deployment %q does not exist", target.Name)
	} else {
		spec.Status.Replicas = d.Spec.Replicas
	}
	if spec.Status.Counts.Running = spec.Status.Replicas; !e.Settings.CountOnly || e.Settings.NeedsPodCounts() {
		s.inspectPods(e, &spec, d, svc)
	}
	e.addConditions(&spec.Status, d)

	marks := e.object.Metadata.Annotations
	spec.Paused, spec.PausedOut = marks.BlocksScaleIn(), marks.BlocksScaleOut()
	found := e.object.Status.ScaleTargetGVKR // KEDA fills it in once it has accepted the object.
	spec.Scale.Group, spec.Scale.Version, spec.Scale.Resource, spec.Scale.Name = found.Group, found.Version, found.Resource, e.target().Name
	if !spec.PausedOut {
		spec.Scale.MaxReplicas = cmp.Or(e.object.Spec.MaxReplicaCount, scaledobject.DefaultMaxReplicaCount)
	}
	if marks.StaysActive() {
		spec.Scale.Down.ToZero = false
	}
	switch {
	case marks.stopped() || d != nil && d.Metadata.Annotations.stopped():
		spec.WakeErr = errStopped
	case spec.Status.Replicas == 0 && marks.StaysAtZero():
		spec.WakeErr = catalog.Paused("its ScaledObject is paused")
	}
	return spec
}

// addConditions adds what KEDA and the Deployment, which may be nil, say of themselves.
func (e *entry) addConditions(w *catalog.Status, d *deployment) {
	keda := e.object.Status.Conditions
	if ready := keda.find("Ready"); ready.Status == "False" {
		w.Problems.Autoscaler = "KEDA says: " + cmp.Or(ready.Message, ready.Reason)
	} else if e.object.Metadata.UID != "" && e.object.Status.ScaleTargetGVKR.Resource == "" {
		w.Problems.Autoscaler = "KEDA has not taken up the ScaledObject"
	}

	var lack wait.Wait // Why there is no pod.
	if keda.find("Active").Status == "True" {
		lack = wait.Wait{Cause: wait.Starting, Detail: fmt.Sprintf("its %s has made no pod yet", e.object.Spec.ScaleTargetRef.Kind)}
	}
	if d != nil && d.Spec.Replicas > 0 && len(d.Status.Conditions) > 0 {
		lack = wait.Wait{Cause: wait.PodRefused, Detail: d.Status.Conditions[0].Message}
		w.Problems.Workload = lack.Message() + "; " + lack.Detail
	}
	if w.Startup.Cause == "" && len(w.Pods) == 0 {
		w.Startup.Wait = lack
	}
	w.Startup.Usual = e.history.loadTime
}

// fingerprintOf sums up the parts of a Spec that other objects can change. When
// it changes, the catalog needs a new table.
func (e *entry) fingerprintOf(spec catalog.Entry) string {
	return fmt.Sprint(spec.Missing, spec.WakeErr, spec.Warnings, e.pods)
}
