// Package watch fills the catalog from a cluster.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Config configures a Source.
type Config struct {
	Client *kube.Client
	// Namespaces are watched in order of precedence; "*" stands for all.
	Namespaces []string
	// Claims are the hosts in a scalerAddress that mean this install.
	Claims scaledobject.Claims
	// AIBrix makes models of AIBrix's Deployments too. Nothing else is then
	// needed in the cluster, not even KEDA.
	AIBrix   bool
	Defaults model.Defaults
	Catalog  *catalog.Catalog
	Log      *zap.Logger
}

// A Source fills a catalog from ScaledObjects and the Deployments, Services,
// EndpointSlices and pods that they lead to. It only ever reads.
type Source struct {
	Config
	scopes []*scope
	poked  chan struct{}
	scales scales

	mu          sync.Mutex
	changed     map[model.Ref]struct{} // Deployments and Services.
	changedPods map[model.Ref]struct{}
	outdated    bool // A ScaledObject changed.

	// These belong to Run.
	spawn   func(func(context.Context))
	pods    map[string]*podWatch // By namespace.
	synced  int
	entries map[model.Ref]*entry
	users   map[model.Ref][]*entry // By the objects that they depend on.
}

// New returns a source that does nothing until Run.
func New(cfg Config) *Source {
	s := &Source{
		Config: cfg, poked: make(chan struct{}, 1), pods: map[string]*podWatch{},
		changed: map[model.Ref]struct{}{}, changedPods: map[model.Ref]struct{}{},
	}
	if slices.Contains(cfg.Namespaces, "*") {
		s.scopes = []*scope{newScope(s, "")}
		return s
	}
	for _, namespace := range cfg.Namespaces {
		if s.scopeOf(namespace) == nil {
			s.scopes = append(s.scopes, newScope(s, namespace))
		}
	}
	return s
}

// Run watches the cluster until ctx ends. It outlasts any API failure.
func (s *Source) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	s.spawn = func(run func(context.Context)) { wg.Go(func() { run(ctx) }) }
	for _, sc := range s.scopes {
		sc.start(s.spawn)
	}
	s.spawn(s.pollScales)
	for {
		// An empty list ends with no event, so syncing is polled for.
		var recheck <-chan time.Time
		if s.synced < len(s.scopes) {
			recheck = time.After(50 * time.Millisecond)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.poked:
		case <-recheck:
		}
		s.reconcile()
	}
}

func (s *Source) poke() {
	select {
	case s.poked <- struct{}{}:
	default:
	}
}

func (s *Source) markChanged(refs ...model.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ref := range refs {
		s.changed[ref] = struct{}{}
	}
	s.poke()
}

func (s *Source) markPodChanged(ref model.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changedPods[ref] = struct{}{}
	s.poke()
}

func (s *Source) markAllChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outdated = true
	s.poke()
}

// reconcile carries whatever has changed since its last call to the catalog.
func (s *Source) reconcile() {
	s.mu.Lock()
	touched, pods, outdated := s.changed, s.changedPods, s.outdated
	s.changed, s.changedPods, s.outdated = map[model.Ref]struct{}{}, map[model.Ref]struct{}{}, false
	s.mu.Unlock()
	s.fileChangedPods(pods, touched)

	var usable []*scope
	for _, sc := range s.scopes {
		if sc.synced() {
			usable = append(usable, sc)
		} else if s.synced == 0 && !apierrors.IsForbidden(sc.err()) {
			// A first table that lacked this namespace would turn its clients
			// away. Only a missing Role is not worth waiting for.
			return
		}
	}
	if len(usable) == 0 {
		return
	}
	if outdated || len(usable) > s.synced || !s.refresh(touched) {
		s.synced = len(usable)
		s.rebuild(usable)
	}
}

// refresh updates the pods of the models that use the touched objects. It
// gives up, with false, on a change that needs a new table.
func (s *Source) refresh(touched map[model.Ref]struct{}) bool {
	for ref := range touched {
		for _, e := range s.users[ref] {
			spec := s.spec(e)
			if e.fingerprintOf(spec) != e.fingerprint {
				return false
			}
			s.Catalog.SetStatus(spec.Ref, spec.Status)
		}
	}
	return true
}

// collect returns an entry for everything that is a model.
func (s *Source) collect(scopes []*scope) map[model.Ref]*entry {
	entries := make(map[model.Ref]*entry, len(s.entries))
	targets := map[model.Ref]bool{}
	for _, sc := range scopes {
		for _, so := range sc.scaledObjects.list() {
			if e := s.define(sc, so.ref(), so.value); e != nil {
				entries[so.ref()], targets[e.target()] = e, true
			}
		}
		if !s.AIBrix {
			continue
		}
		for _, d := range sc.deployments.list() {
			if ref := d.ref(); d.value.isAIBrixModel() && entries[ref] == nil && !targets[ref] {
				entries[ref] = s.defineAIBrix(sc, ref, d.value)
			}
		}
	}
	for ref, e := range s.entries {
		if e.scope.scaledObjects.get(ref) == nil && entries[ref] == nil {
			if left := e.tombstone(time.Now()); left != nil {
				entries[ref] = left
			}
		}
	}
	return entries
}

func (s *Source) rebuild(scopes []*scope) {
	entries := s.collect(scopes)
	s.scales.track(entries)
	s.fileListedPods()
	s.entries, s.users = entries, make(map[model.Ref][]*entry, len(entries))
	specs := make([]catalog.Entry, 0, len(entries))
	for _, e := range slices.SortedFunc(maps.Values(entries), s.precedence) {
		spec := s.spec(e)
		e.fingerprint = e.fingerprintOf(spec)
		specs = append(specs, spec)
		for _, ref := range slices.Compact([]model.Ref{e.target(), e.sibling(e.Settings.Service), e.pods}) {
			s.users[ref] = append(s.users[ref], e)
		}
	}
	s.dropUnusedPods()
	s.Catalog.Replace(catalog.Content{Entries: specs, Pools: s.Defaults.Pools})
}

func (s *Source) precedence(a, b *entry) int {
	claimant := func(e *entry) catalog.Claimant {
		return catalog.Claimant{Ref: e.Ref, Created: e.Created, Invalid: !e.trusted}
	}
	return cmp.Or(catalog.ComparePrecedence(s.Namespaces, claimant(a), claimant(b)),
		cmp.Compare(a.Ref.Namespace, b.Ref.Namespace), cmp.Compare(a.Ref.Name, b.Ref.Name))
}

func (s *Source) scopeOf(namespace string) *scope {
	for _, sc := range s.scopes {
		if sc.namespace == "" || sc.namespace == namespace {
			return sc
		}
	}
	return nil
}

// CheckTrigger says why the trigger that KEDA calls about will not reach the catalog.
func (s *Source) CheckTrigger(ref model.Ref, metadata map[string]string) error {
	sc := s.scopeOf(ref.Namespace)
	if sc == nil {
		return fmt.Errorf("namespace %q is not watched; add it to --namespace=%s", ref.Namespace, strings.Join(s.Namespaces, ","))
	}
	if address, ok := metadata[model.AddressKey]; ok && !s.Claims.Match(address) {
		return fmt.Errorf("%s: %q: is not claimed; add its host to --claim=%s", model.AddressKey, address, strings.Join(s.Claims, ","))
	}
	if !sc.synced() {
		return sc.err()
	}
	return nil
}

// Err says why the catalog may be out of date, or is nil.
func (s *Source) Err() error {
	for _, sc := range s.scopes {
		if err := sc.err(); err != nil {
			return err
		}
	}
	return nil
}
