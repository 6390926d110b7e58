package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// podsOf returns the informer of a namespace's pods. A cluster has a great
// many, so they are watched only in the namespaces that have models.
func (s *Source) podsOf(namespace string) informer[pod] {
	pods, ok := s.pods[namespace]
	if !ok {
		pods = newInformer(s, namespace, Pods, "", optional, func(ref model.Ref, p *pod) { s.markChanged(groupsOf(ref, p)...) })
		pods.groupBy(groupsOf)
		s.pods[namespace] = pods
		s.spawn(pods.shared.RunWithContext)
		s.spawn(func(ctx context.Context) { // Pods that come before the list is whole are passed over.
			if cache.WaitForCacheSync(ctx.Done(), pods.synced) {
				s.markAllChanged()
			}
		})
	}
	return pods
}

// groupsOf files a pod under each of its labels, and with all of its namespace.
// A model follows one group, so a pod's change costs nothing to other models.
func groupsOf(ref model.Ref, p *pod) []model.Ref {
	groups := []model.Ref{{Namespace: ref.Namespace}}
	for key, value := range p.Metadata.Labels {
		groups = append(groups, model.Ref{Namespace: ref.Namespace, Name: key + "=" + value})
	}
	return groups
}

// narrowest guesses the smallest group that has all of a workload's pods.
func narrowest(workload model.Ref, selector map[string]string) model.Ref {
	group := model.Ref{Namespace: workload.Namespace}
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if value := selector[key]; group.Name == "" || strings.Contains(value, workload.Name) {
			group.Name = key + "=" + value
		}
	}
	return group
}

// inspectPods adds what the workload's own pods show. d and svc may be nil.
func (s *Source) inspectPods(e *entry, spec *catalog.Entry, d *deployment, svc *service) {
	pods := s.podsOf(spec.Ref.Namespace)
	if pods.absent() {
		spec.Warnings = append(spec.Warnings, "Rouse may not list pods here, so it cannot see those that are Pending, or say why a wake is slow")
	}
	var selects metav1.LabelSelector
	switch {
	case d != nil && d.Spec.Selector != nil:
		selects = *d.Spec.Selector
	case svc != nil && len(svc.Spec.Selector) > 0:
		selects.MatchLabels = svc.Spec.Selector
	default:
		return // Endpoints leave out the pods that have no address, but must do.
	}
	e.pods = narrowest(e.target(), selects.MatchLabels)
	selector, err := metav1.LabelSelectorAsSelector(&selects)
	if err != nil || !pods.synced() {
		return
	}

	var counts catalog.PodCounts
	var running []*pod
	for _, c := range pods.group(e.pods) {
		switch p := c.value; {
		case !selector.Matches(k8slabels.Set(p.Metadata.Labels)) || p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed":
		case p.Metadata.DeletionTimestamp != nil:
			counts.Terminating++
		default:
			running = append(running, p)
		}
	}
	slices.SortFunc(running, func(a, b *pod) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
	w := &spec.Status
	for i, p := range running {
		startup := e.history.startupOf(p)
		switch cause := startup.Cause; {
		case p.ready():
			counts.Ready++
		case cause == wait.NoGPU || cause == wait.Unschedulable:
			counts.Unschedulable++
			fallthrough
		case !cause.Routine():
			w.Problems.Workload = cmp.Or(w.Problems.Workload, startup.Message()+"; "+startup.Detail)
		}
		if i == 0 || startup.EndsBefore(w.Startup.Wait) {
			w.Startup = startup
		}
	}

	if counts.Running = len(running); d != nil {
		counts.Running = max(counts.Running, d.Spec.Replicas)
	}
	w.Counts = counts
}

// A podHistory is what a workload's pods have shown, and their status no longer says.
type podHistory struct {
	loading  string // The pod that is being timed.
	loadTime time.Duration
	flapping string // The pod whose last pull failed for a cause that may pass.
}

// startupOf returns a pod's state in the light of the past, and adds to that.
func (m *podHistory) startupOf(p *pod) catalog.Startup {
	startup, name := p.Startup, p.Metadata.Name
	switch {
	// Only a load that was seen under way is timed: a pod found ready may have
	// lost and regained its readiness long after it loaded.
	case startup.Cause == wait.Loading && time.Since(p.Started) < justStarted:
		m.loading = name
	case p.ready() && m.loading == name:
		m.loading, m.loadTime = "", max(startup.Since.Sub(p.Started), 0)
	case startup.Cause != wait.ImagePullFailed:
	case p.VagueBackOff:
		startup.Permanent = m.flapping != name
	case !startup.Permanent:
		m.flapping = name
	case m.flapping == name:
		m.flapping = ""
	}
	return startup
}

const justStarted = time.Minute
