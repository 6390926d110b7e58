package lease

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file finds the Lease of an install. A Lease is named after the flags that
// its install first had, and keeps that name when they change.

const installAnnotation = "rouse/install"

var leaseName = regexp.MustCompile(`^rouse-pools-[0-9a-f]{8}$`)

// An install is a scaler's description of itself. Its Lease has that of the
// scaler that started last.
type install struct {
	Account string `json:"account"`
	// Deployment is empty outside a pod of one.
	Deployment string   `json:"deployment,omitempty"`
	Claims     []string `json:"claims"`
	Namespaces []string `json:"namespaces"`
}

// firstName must not change, as a stored Lease with no description is known by it.
func (in install) firstName() string { return nameAfter(in.Claims, in.Namespaces) }

func nameAfter(parts ...any) string {
	sum := sha256.Sum256(fmt.Append(nil, parts...))
	return fmt.Sprintf("rouse-pools-%x", sum[:4])
}

func (in install) String() string {
	text, _ := json.Marshal(in) // It has only strings.
	return string(text)
}

// is reports whether other is certainly the same install, whatever its flags.
func (in install) is(other install) bool {
	if in.Deployment == "" {
		return in.String() == other.String()
	}
	return in.Account == other.Account && in.Deployment == other.Deployment
}

// resembles reports whether other's flags overlap so far that it is taken for the same install.
func (in install) resembles(other install) bool {
	sameOwner := in.Account == other.Account && in.Deployment == other.Deployment
	sharesNamespace := slices.Contains(other.Namespaces, "*") || slices.ContainsFunc(in.Namespaces, func(name string) bool {
		return name == "*" || slices.Contains(other.Namespaces, name)
	})
	sharesClaim := slices.ContainsFunc(in.Claims, scaledobject.Claims(other.Claims).Match) ||
		slices.ContainsFunc(other.Claims, scaledobject.Claims(in.Claims).Match)
	return sharesNamespace && (sharesClaim || sameOwner)
}

// chooseLease returns the name of the install's election Lease, which need not
// exist yet. It prefers one that is certainly the install's to one that only seems
// so, and then the one renewed last. serves reports whether a workload is the install's.
func (in install) chooseLease(leases map[string]*coordinationv1.Lease, serves func(model.Ref) bool) string {
	var best string
	var bestCertain bool
	var bestRenewed time.Time
	for _, name := range slices.Sorted(maps.Keys(leases)) {
		if !leaseName.MatchString(name) {
			continue
		}
		var renewed time.Time
		if at := leases[name].Spec.RenewTime; at != nil {
			renewed = at.Time
		}
		certain, likely := in.owns(name, leases, serves)
		if !certain && (!likely || bestCertain) {
			continue
		}
		if best == "" || certain != bestCertain || renewed.After(bestRenewed) {
			best, bestCertain, bestRenewed = name, certain, renewed
		}
	}
	if best == "" {
		// Another install may have begun with these flags, and since moved on.
		for best = in.firstName(); leases[best] != nil; {
			best = nameAfter(best)
		}
	}
	return best
}

// owns reports whether the named Lease is certainly the install's, and whether it seems to be.
func (in install) owns(
	name string, leases map[string]*coordinationv1.Lease, serves func(model.Ref) bool,
) (certain, likely bool) {
	var other install
	if json.Unmarshal([]byte(leases[name].Annotations[installAnnotation]), &other) != nil {
		// The first release stored no description.
		return name == in.firstName(), decidesFor(leases[recordOf(name)], serves)
	}
	return in.is(other), in.resembles(other)
}

// decidesFor reports whether a stored decision, which may be nil, has a workload that passes a test.
func decidesFor(record *coordinationv1.Lease, test func(model.Ref) bool) bool {
	var r decision.Record
	if record == nil || json.Unmarshal([]byte(record.Annotations[recordAnnotation]), &r) != nil {
		return false
	}
	for id := range r.Entries {
		if namespace, name, _ := strings.Cut(id, "/"); test(model.Ref{Namespace: namespace, Name: name}) {
			return true
		}
	}
	return false
}

// join finds the install's election Lease, and describes the install on it. It
// fails if another has written there meanwhile, and must then be called again.
func (in install) join(
	ctx context.Context, c *kube.Client, namespace string, serves func(model.Ref) bool,
) (name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	client := c.Leases.Leases(namespace)
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	leases := map[string]*coordinationv1.Lease{}
	for _, lease := range list.Items {
		leases[lease.Name] = &lease
	}
	name = in.chooseLease(leases, serves)
	switch lease := leases[name]; {
	case lease == nil:
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{installAnnotation: in.String()}}}
		_, err = client.Create(ctx, lease, metav1.CreateOptions{})
	case lease.Annotations[installAnnotation] != in.String():
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, installAnnotation, in.String())
		_, err = client.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return name, err
}
