package watch

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// inspectPods applies what the workload's own pods show. d and svc may be nil.
func (s *Source) inspectPods(e *entry, spec *catalog.Entry, d *deployment, svc *service) {
	var selects metav1.LabelSelector
	switch {
	case d != nil && d.Spec.Selector != nil:
		selects = *d.Spec.Selector
	case svc != nil && len(svc.Spec.Selector) > 0:
		selects.MatchLabels = svc.Spec.Selector
	default:
		return // Endpoints leave out the pods that have no address, but must do.
	}
	selector, err := metav1.LabelSelectorAsSelector(&selects)
	if err != nil {
		return
	}
	watch := s.watchPods(e.Ref.Namespace)
	if watch.absent() {
		spec.Warnings = append(spec.Warnings, "Rouse may not list pods here, so it cannot see those that are Pending, or say why a wake is slow")
	}
	group := watch.group(e.Ref.Namespace, selector)
	if e.pods = group.ref; !watch.listed {
		return
	}

	w := &spec.Status
	var counts catalog.PodCounts
	var running []*pod
	for _, p := range group.pods {
		switch {
		case p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed":
		case p.Metadata.DeletionTimestamp != nil:
			counts.Terminating++
		default:
			running = append(running, p)
			continue
		}
		// Its EndpointSlice is updated only later, and meanwhile it must not pass for a pod that stays.
		w.Pods = slices.DeleteFunc(w.Pods, func(listed catalog.Pod) bool { return listed.Name == p.Metadata.Name })
	}
	slices.SortFunc(running, func(a, b *pod) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
	for i, p := range running {
		w.Owned = append(w.Owned, catalog.OwnedPod{
			Name:     p.Metadata.Name,
			Ready:    p.ready(),
			Marked:   p.Metadata.Annotations.DeletionCost == kube.MarkedCost,
			Revision: p.revision(),
		})
		if created := p.Metadata.CreationTimestamp.Time; created.After(w.Newest) {
			w.Newest = created
		}
		w.Rolling = w.Rolling || d != nil && p.revision() != running[0].revision()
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
	e.history.remember(running)
	w.Revision = servingRevision(running)

	if counts.Running = len(running); d != nil {
		counts.Running = max(counts.Running, d.Spec.Replicas)
	}
	w.Counts = counts
}

// servingRevision returns that of the newest pod that is ready, or else of the newest. A rollout
// may be stuck for long, and meanwhile the model must go by the pods that it has.
func servingRevision(pods []*pod) string {
	if ready := slices.DeleteFunc(slices.Clone(pods), func(p *pod) bool { return !p.ready() }); len(ready) > 0 {
		pods = ready
	}
	if len(pods) == 0 {
		return ""
	}
	byAge := func(a, b *pod) int { return a.Metadata.CreationTimestamp.Compare(b.Metadata.CreationTimestamp.Time) }
	return slices.MaxFunc(pods, byAge).revision()
}
