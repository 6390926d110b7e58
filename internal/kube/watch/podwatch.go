package watch

import (
	"context"
	"maps"

	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A podWatch follows the pods of one namespace, and files them by the selectors
// of its models. A cluster has a great many pods, so only the namespaces that
// have models are watched. It belongs to the source's Run.
type podWatch struct {
	informer[pod]
	stop func()
	// listed is set once the groups are whole.
	listed bool

	groups   map[model.Ref]*podGroup
	tree     selectorTree
	memberOf map[string][]*podGroup // By the name of a pod that is in any.
}

// A podGroup is the pods that a selector matches.
type podGroup struct {
	ref      model.Ref // Has the selector for a name.
	selector k8slabels.Selector
	pods     map[string]*pod
}

// watchPods returns the watch of a namespace, and starts it if need be.
func (s *Source) watchPods(namespace string) *podWatch {
	if w := s.pods[namespace]; w != nil {
		return w
	}
	stopped, stop := context.WithCancel(context.Background())
	w := &podWatch{stop: stop, groups: map[model.Ref]*podGroup{}, memberOf: map[string][]*podGroup{}}
	changed := func(ref model.Ref, _ *pod) { s.markPodChanged(ref) }
	w.informer = newInformer(s, namespace, kube.Pods, "", optional, changed)
	s.pods[namespace] = w
	spawn := func(run func(context.Context)) {
		s.spawn(func(ctx context.Context) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(stopped, cancel)()
			run(ctx)
		})
	}
	spawn(w.shared.RunWithContext)
	spawn(func(ctx context.Context) {
		if cache.WaitForCacheSync(ctx.Done(), w.synced) {
			s.markAllChanged()
		}
	})
	return w
}

// fileListedPods fills the groups of the watches whose first list has come.
func (s *Source) fileListedPods() {
	for _, w := range s.pods {
		if !w.listed && w.synced() {
			w.listed = true
			for _, c := range w.list() {
				w.file(c.Name, c.value)
			}
		}
	}
}

// fileChangedPods adds to touched the groups that the pods were or are in.
func (s *Source) fileChangedPods(changed, touched map[model.Ref]struct{}) {
	for ref := range changed {
		if w := s.pods[ref.Namespace]; w != nil && w.listed {
			for _, g := range w.file(ref.Name, w.get(ref)) {
				touched[g.ref] = struct{}{}
			}
		}
	}
}

// dropUnusedPods forgets the groups that no model uses, and stops the watches
// that have none left.
func (s *Source) dropUnusedPods() {
	for namespace, w := range s.pods {
		before := len(w.groups)
		maps.DeleteFunc(w.groups, func(ref model.Ref, _ *podGroup) bool { return s.users[ref] == nil })
		if len(w.groups) == 0 {
			w.stop()
			delete(s.pods, namespace)
		} else if len(w.groups) < before {
			w.tree, w.memberOf = selectorTree{}, map[string][]*podGroup{}
			for _, g := range w.groups {
				w.add(g)
			}
		}
	}
}

// group returns the pods of a selector, which it follows from then on.
func (w *podWatch) group(namespace string, selector k8slabels.Selector) *podGroup {
	ref := model.Ref{Namespace: namespace, Name: "pods " + selector.String()} // No object has such a name.
	if g := w.groups[ref]; g != nil {
		return g
	}
	g := &podGroup{ref: ref, selector: selector, pods: map[string]*pod{}}
	if w.listed {
		for _, c := range w.list() {
			if selector.Matches(k8slabels.Set(c.value.Metadata.Labels)) {
				g.pods[c.Name] = c.value
			}
		}
	}
	w.add(g)
	return g
}

func (w *podWatch) add(g *podGroup) {
	w.groups[g.ref] = g
	w.tree.add(g)
	for name := range g.pods {
		w.memberOf[name] = append(w.memberOf[name], g)
	}
}

// file moves a pod to the groups that select it, and returns those and the ones
// that it was in. p is nil for a pod that is gone.
func (w *podWatch) file(name string, p *pod) []*podGroup {
	before := w.memberOf[name]
	delete(w.memberOf, name)
	for _, g := range before {
		delete(g.pods, name)
	}
	if p != nil {
		for _, g := range w.tree.match(p.Metadata.Labels, nil) {
			g.pods[name], w.memberOf[name] = p, append(w.memberOf[name], g)
		}
	}
	return append(before, w.memberOf[name]...)
}
