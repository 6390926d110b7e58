// Package activator admits requests to pods. For each model in the catalog it
// counts the requests, holds those that find no pod with room, and checks the
// pods. It knows nothing of HTTP requests; start reading at Model.Admit.
package activator

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/park"
)

// ErrRemoved is the answer to the requests of a model that left the catalog.
var ErrRemoved = errors.New("it was deleted")

// Config configures an Activator.
type Config struct {
	Catalog *catalog.Catalog
	// Probe returns the status of a GET of path at addr, or 0 if there is none.
	Probe func(ctx context.Context, addr, path string) int
	// Asleep asks the server of a model with park whether it is parked.
	Asleep  func(context.Context, park.Server) (bool, error)
	Servers *serverinfo.Client
	// MaxHeldBytes bounds the held bodies of each model.
	MaxHeldBytes int64
	// HasPeers is set if other activators may serve the same models.
	HasPeers bool
	// OnChange is told of what a scaler must learn at once. It must not block.
	OnChange func(model.Key)
	Log      *zap.Logger
}

// An Activator has the live state of every model.
type Activator struct {
	// Estimates outlast the scalers that made them. Add to them through Learn.
	Estimates capacity.Shelf

	config Config

	mu      sync.Mutex // Held to replace models; readers do without.
	models  atomic.Pointer[map[model.Key]*Model]
	notices map[string]map[model.Key]model.Notice // By scaler.
	atStart []<-chan struct{}                     // Closed as the first table's models have their pods checked.
	tenants atomic.Pointer[model.Tenants]
}

// New returns an activator that follows the catalog. It must be closed after use.
func New(config Config) *Activator {
	a := &Activator{config: config, notices: map[string]map[model.Key]model.Notice{}}
	a.models.Store(&map[model.Key]*Model{})
	a.tenants.Store(new(model.Tenants))
	config.Catalog.Subscribe(a)
	return a
}

// Model returns a model's state, or nil. It takes no lock.
func (a *Activator) Model(key model.Key) *Model { return (*a.models.Load())[key] }

// Models yields every model, those that are removed but not yet pruned too.
func (a *Activator) Models() iter.Seq[*Model] { return maps.Values(*a.models.Load()) }

// Demand returns what this activator has seen of a model.
func (a *Activator) Demand(key model.Key, now time.Time) model.Demand {
	m := a.Model(key)
	if m == nil {
		return model.Demand{}
	}
	d := m.Meter.Demand(now)
	if !d.LastActive.IsZero() {
		d.Work = m.Work()
		d.Sides = m.Sides()
	}
	return d
}

// TableChanged adds and updates models, and fails the held requests of those
// that are gone. Their windows stay until Prune, in case they come back.
func (a *Activator) TableChanged(t *catalog.Table) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	isFirst := !a.config.Catalog.Table().Loaded()
	models := maps.Clone(*a.models.Load())
	for spec := range t.Models() {
		m := models[spec.Key]
		if m == nil {
			m = newModel(a, spec, now)
			models[m.Key] = m
		}
		m.removed = false
		m.Series.dropWorkloads(m.spec.Swap(spec), spec)
		m.Meter.Configure(spec.Settings, spec.Pooled(), now)
		m.configure(spec)
		if isFirst {
			a.atStart = append(a.atStart, m.checked())
		}
	}
	for key, m := range models {
		if !m.removed && t.Model(key) == nil {
			m.removed = true
			var missing error
			if w := t.Workload(m.Spec().Variants[0].Ref); w != nil {
				missing = w.Missing
			}
			m.close(cmp.Or(missing, ErrRemoved))
		}
	}
	for _, m := range models {
		m.bequeath(func(pod catalog.Pod) *Model { return models[keyOf(t, pod)] })
	}
	a.models.Store(&models)
}

// keyOf returns the key of the model that has a pod, or the zero value.
func keyOf(t *catalog.Table, pod catalog.Pod) model.Key {
	for w := range t.Workloads() {
		if w.Live() && slices.ContainsFunc(w.Status().Targets(), pod.Is) {
			return w.Key()
		}
	}
	return model.Key{}
}

// StatusChanged passes a change of pods on to their model.
func (a *Activator) StatusChanged(w *catalog.Workload) {
	if m := a.Model(w.Model.Key); m != nil {
		m.configure(w.Model)
	}
}

// SetTenants sets the tenants' weights and limits, for held requests too.
func (a *Activator) SetTenants(tenants model.Tenants) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tenants.Store(&tenants)
	for m := range a.Models() {
		m.update(func() { m.dispatcher.SetTenants(tenants) })
	}
}

// Tenant returns what the key file says of one.
func (a *Activator) Tenant(name string) model.Tenant { return (*a.tenants.Load())[name] }

// Prune drops the removed models that have no request open, and returns how many they were.
func (a *Activator) Prune(time.Time) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if table := a.config.Catalog.Table(); table.Loaded() {
		a.Estimates.Retain(table.Has)
	}
	before := *a.models.Load()
	models := maps.Clone(before)
	for key, m := range before {
		if m.removed && m.Meter.Open() == 0 {
			m.checking.Wait()
			delete(models, key)
		}
	}
	a.models.Store(&models)
	return len(before) - len(models)
}

// Close refuses all requests with err and stops every check. The catalog must
// have stopped changing.
func (a *Activator) Close(err error) {
	for m := range a.Models() {
		m.close(err)
		m.checking.Wait()
	}
}
