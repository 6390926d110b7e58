package watch

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Watching every kind that has /scale would take the right to read all of
// them whole, so their /scale alone is polled: seldom, unless something is amiss.
const (
	scaleInterval = 15 * time.Second
	scaleRetry    = 2 * time.Second
)

// A scaleState is what a target's /scale last said.
type scaleState struct{ missing, noSelector bool }

func (st scaleState) describe(spec *catalog.Entry, target scaledobject.Target) {
	if st.missing {
		spec.Missing = fmt.Errorf("its %s %q does not exist", target.Kind, target.Name)
	}
	if st.noSelector {
		spec.Warnings = append(spec.Warnings, fmt.Sprintf(
			"the /scale of its %s has no selector, so the HPA cannot go past the wake size; KEDA still wakes it and puts it to sleep", target.Kind))
	}
}

// scales polls the targets that are not Deployments.
type scales struct {
	mu    sync.Mutex
	polls map[model.Ref]*poll // By ScaledObject.
}

type poll struct {
	resource schema.GroupVersionResource
	target   model.Ref
	due      time.Time // Belongs to run.
	state    scaleState
}

func (sc *scales) get(ref model.Ref) scaleState {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if p := sc.polls[ref]; p != nil {
		return p.state
	}
	return scaleState{}
}

// track sets which targets are polled.
func (sc *scales) track(entries map[model.Ref]*entry) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	polls := map[model.Ref]*poll{}
	for ref, e := range entries {
		// KEDA has looked up the target's resource, once it has seen the object.
		found := e.object.Status.ScaleTargetGVKR
		if e.object.Spec.ScaleTargetRef.IsDeployment() || found.Resource == "" {
			continue
		}
		p := &poll{resource: schema.GroupVersionResource{Group: found.Group, Version: found.Version, Resource: found.Resource}, target: e.target()}
		if old := sc.polls[ref]; old != nil && old.resource == p.resource && old.target == p.target {
			p = old
		}
		polls[ref] = p
	}
	sc.polls = polls
}

func (s *Source) pollScales(ctx context.Context) {
	ticker := time.NewTicker(scaleRetry / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.scales.mu.Lock()
		polls := maps.Clone(s.scales.polls)
		s.scales.mu.Unlock()
		for _, p := range polls {
			if !time.Now().Before(p.due) {
				s.pollScale(ctx, p)
			}
		}
	}
}

func (s *Source) pollScale(ctx context.Context, p *poll) {
	ctx, cancel := context.WithTimeout(ctx, scaleInterval)
	defer cancel()
	client := s.Client.Dynamic.Resource(p.resource).Namespace(p.target.Namespace)
	scale, err := client.Get(ctx, p.target.Name, metav1.GetOptions{}, "scale")
	p.due = time.Now().Add(scaleInterval)
	var state scaleState
	switch {
	// An API server that has just started answers 404 for a whole resource.
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		state.missing, p.due = true, time.Now().Add(scaleRetry)
	case err != nil:
		return // A failed call changes nothing.
	default:
		selector, _, _ := unstructured.NestedString(scale.Object, "status", "selector")
		state.noSelector = selector == ""
	}
	s.scales.mu.Lock()
	defer s.scales.mu.Unlock()
	if state != p.state {
		p.state = state
		s.markChanged(p.target)
	}
}
