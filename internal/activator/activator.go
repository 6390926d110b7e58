// Package activator holds an activator's live state for each model in the
// catalog: its meter, its gate and its metric series.
package activator

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/activator/meter"
	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// ErrRemoved is the answer to the requests of a model that left the catalog.
var ErrRemoved = errors.New("it was deleted")

// A Model is the state of one model. It outlives changes to its settings.
type Model struct {
	Key    model.Key
	Meter  *meter.Meter
	Gate   *dispatch.Gate
	Series *Series
	Server *serverinfo.Cache

	object   atomic.Pointer[catalog.Workload]
	note     atomic.Pointer[string]
	forwards bool
	gone     bool // Guarded by the fleet's mutex.
}

// Object returns what the catalog last said of the model.
func (m *Model) Object() *catalog.Workload { return m.object.Load() }

// Card returns what is known of one of the model's names; "" stands for its own.
func (m *Model) Card(name string) serverinfo.Card {
	o, cards := m.Object(), m.Server.Info().Cards
	card, ok := cards[name]
	if !ok {
		if card, ok = cards[model.ToggleLatest(name)]; !ok {
			card = cards[o.Settings.Model]
		}
	}
	// A request may go to any variant, so the shortest that is stated applies.
	stated := 0
	for _, v := range o.Variants {
		if n := v.Settings.ContextLength; n > 0 && (stated == 0 || n < stated) {
			stated = n
		}
	}
	card.ContextLength = cmp.Or(stated, card.ContextLength)
	return card
}

// Served notes that a pod has answered a request.
func (m *Model) Served(t dispatch.Target) { m.Server.Served(serverAt(t)) }

func serverAt(t dispatch.Target) serverinfo.Server {
	return serverinfo.Server{Addr: t.Addr, H2C: t.H2C, Settings: t.Settings}
}

// Config configures a Fleet.
type Config struct {
	// Check is nil in an activator that only counts, and so has no use for pods.
	Check   dispatch.Checker
	Servers *serverinfo.Client
	// MaxHeldBytes bounds the held bodies of each model.
	MaxHeldBytes int64
	// OnEdge is told of what a scaler must learn at once. It must not block.
	OnEdge func(model.Key)
}

// An Activator follows a catalog as its observer.
type Activator struct {
	config Config

	mu     sync.Mutex // Held to replace models; readers do without.
	models atomic.Pointer[map[model.Key]*Model]
	holds  map[string]map[model.Key]model.PoolNotice // By scaler.
}

// New returns an empty fleet.
func New(config Config) *Activator {
	f := &Activator{config: config, holds: map[string]map[model.Key]model.PoolNotice{}}
	f.models.Store(&map[model.Key]*Model{})
	return f
}

// Model returns a model's state, or nil. It takes no lock.
func (f *Activator) Model(key model.Key) *Model { return (*f.models.Load())[key] }

// Models yields every model, those that are gone but not yet pruned too.
func (f *Activator) Models() iter.Seq[*Model] { return maps.Values(*f.models.Load()) }

// Demand returns what this activator has seen of a model.
func (f *Activator) Demand(o *catalog.Workload, now time.Time) model.Demand {
	if m := f.Model(o.Key()); m != nil {
		d := m.Meter.Demand(now)
		if !d.LastActive.IsZero() {
			d.Work = m.Gate.Work()
		}
		return d
	}
	return model.Demand{}
}

// TableChanged adds and updates models, and fails the held requests of those
// that are gone. Their windows stay until Prune, in case they come back.
func (f *Activator) TableChanged(t *catalog.Table) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	models := maps.Clone(*f.models.Load())
	for o := range t.Models() {
		m := models[o.Key()]
		if m == nil {
			m = f.newModel(o, now)
			models[m.Key] = m
		}
		m.gone = false
		m.object.Store(o)
		m.Meter.Configure(&o.Settings, o.Pooled(), now)
		m.configureGate(o)
	}
	for key, m := range models {
		if !m.gone && t.Model(key) == nil {
			m.gone = true
			var missing error
			if o := t.Workload(m.Object().Ref); o != nil {
				missing = o.Missing
			}
			m.Gate.Close(cmp.Or(missing, ErrRemoved))
		}
	}
	f.models.Store(&models)
}

// StatusChanged passes a model's pods on to its gate.
func (f *Activator) StatusChanged(o *catalog.Workload) {
	if m := f.Model(o.Key()); m != nil {
		m.configureGate(o.Primary())
	}
}

func (f *Activator) newModel(o *catalog.Workload, now time.Time) *Model {
	m := &Model{Key: o.Key(), Series: newSeries(o.Key()), Server: f.config.Servers.NewCache(), forwards: f.config.Check != nil}
	m.Meter = meter.New(&o.Settings, now, func() { f.config.OnEdge(m.Key) })
	m.Gate = dispatch.New(dispatch.Hooks{
		Check: f.config.Check,
		Observe: func(status dispatch.Status) {
			if took, ok := m.Meter.Queue(time.Now(), status.Held, status.Ready); ok {
				m.Series.woke(took)
			}
			m.Meter.SetDrained(status.Drained)
		},
		Passed: func(t dispatch.Target) { m.Server.Started(serverAt(t)) },
	}, f.config.MaxHeldBytes)
	return m
}

func (m *Model) configureGate(o *catalog.Workload) {
	config := dispatch.Config{MaxHeld: o.Settings.MaxHeld, Refusal: o.Refusal()}
	for _, v := range o.Variants {
		if m.forwards && v.Settings.Follows == "" {
			config.Groups = append(config.Groups, dispatch.Group{Name: v.Ref.Name, Settings: &v.Settings, Workload: v.Status()})
		}
	}
	m.Gate.Configure(config)
}

// Prune drops the models that are gone and have no request open, and returns
// how many they were.
func (f *Activator) Prune(time.Time) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := *f.models.Load()
	models := maps.Clone(before)
	for key, m := range before {
		if m.gone && m.Meter.Open() == 0 {
			m.Gate.Wait()
			delete(models, key)
		}
	}
	f.models.Store(&models)
	return len(before) - len(models)
}

// Close refuses all requests with err and stops every check. The catalog must
// have stopped changing.
func (f *Activator) Close(err error) {
	for m := range f.Models() {
		m.Gate.Close(err)
		m.Gate.Wait()
	}
}
