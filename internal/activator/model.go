package activator

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/activator/meter"
	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Model is the live state of one model. It outlives changes to its settings.
type Model struct {
	Key      model.Key
	Meter    *meter.Meter
	Series   *Series
	Server   *serverinfo.Cache
	Observer Observer

	activator *Activator
	spec      atomic.Pointer[catalog.Model]
	removed   bool        // Guarded by the activator's mutex.
	closed    atomic.Bool // It refuses all requests.
	checking  sync.WaitGroup
	rising    atomic.Bool // A rise in demand is about to be announced.

	mu         sync.Mutex
	dispatcher dispatch.Dispatcher[*waiter]
	uses       map[*Lease]use
	tallies    tallies
	// refusal, if set, is the answer to a request that finds no ready pod.
	refusal     error
	checks      map[*dispatch.Pod]*check
	firstChecks firstChecks
	retryTimer  *time.Timer // For when time alone gives a held request room.
	drainedPods []string    // As last announced.
	sleptAt     time.Time
}

func newModel(a *Activator, spec *catalog.Model, now time.Time) *Model {
	m := &Model{
		Key:       spec.Key,
		Series:    newSeries(spec.Key),
		Server:    a.config.Servers.NewCache(),
		activator: a,
		uses:      map[*Lease]use{},
		checks:    map[*dispatch.Pod]*check{},
	}
	m.closed.Store(true) // Until it is configured.
	m.Meter = meter.New(spec.Settings, now, func() { a.config.OnChange(m.Key) })
	m.dispatcher.SetNotice(a.noticeFor(m.Key))
	m.dispatcher.HasPeers = a.config.HasPeers
	m.dispatcher.MaxHeldBytes = a.config.MaxHeldBytes
	m.dispatcher.SetTenants(*a.tenants.Load())
	return m
}

// Spec returns what the catalog last said of the model.
func (m *Model) Spec() *catalog.Model { return m.spec.Load() }

// configure applies a change of settings or pods. Open leases stay valid.
func (m *Model) configure(spec *catalog.Model) {
	m.update(func() {
		m.refusal = spec.Refusal()
		isAdded := m.closed.Swap(false)
		if at := spec.SleptAt(); !at.Equal(m.sleptAt) {
			m.sleptAt = at
			m.Meter.Sleep(at, time.Now())
		}
		m.dispatcher.Configure(spec.Settings)
		m.setPods(spec)
		if isAdded {
			m.firstChecks = newFirstChecks(m.dispatcher.Pods())
		}
	})
}

// close refuses all held and future requests with err, until the next configure.
func (m *Model) close(err error) {
	m.update(func() {
		m.refusal = err
		m.closed.Store(true)
		m.dispatcher.SetPods(nil)
	})
}

// Wake starts a wake, or keeps the model up, as a request would. It does not count
// towards the rate, and fails with a *WaitError if the model cannot be woken.
func (m *Model) Wake(forBatch bool) (err error) {
	m.update(func() {
		switch now := time.Now(); {
		case m.refuses():
			err = Refused(m.Spec(), m.refusal)
		case forBatch:
			m.Meter.EnterBatch(now)
			m.Meter.DepartBatch(now)
		default:
			m.Meter.Nudge(now, m.dispatcher.Serving())
		}
	})
	return err
}

// refuses reports whether the model has no pod, and will get none. The caller holds the mutex.
func (m *Model) refuses() bool {
	return m.refusal != nil && !m.dispatcher.HasPod() && !m.firstChecks.pending()
}

// refusesNow is refuses, for a caller that does not hold the mutex.
func (m *Model) refusesNow() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refuses()
}

// riseDelay gathers the arrivals of a burst into one announcement.
const riseDelay = 20 * time.Millisecond

func (m *Model) announceRise() {
	if m.rising.Load() || m.rising.Swap(true) {
		return
	}
	time.AfterFunc(riseDelay, func() {
		m.rising.Store(false)
		m.activator.config.OnChange(m.Key)
	})
}

// GiveUp ends a wake that has failed. A request that is still held starts another.
func (m *Model) GiveUp() { m.update(m.Meter.GiveUp) }

// SetPeers sets what the other activators use of the model's pods: the most that any scaler says, and the latest word.
func (m *Model) SetPeers(most, latest model.Usage) {
	m.update(func() {
		m.dispatcher.SetPeers(most, time.Now())
		m.dispatcher.PeerLoads = latest.Pods
	})
}

// waitsForPool reports whether the model lacks room, or is giving it up. The caller holds the mutex.
func (m *Model) waitsForPool() bool {
	notice := m.dispatcher.Notice()
	return notice.Draining || notice.Note != ""
}

// serverSlots is zero for a model with variants, since it is not known which one's server has spoken.
func (m *Model) serverSlots() int {
	if spec := m.Spec(); spec == nil || len(spec.Variants) > 1 {
		return 0
	}
	return m.Server.Info().Slots
}

// update makes a change under the lock, and then restores the invariants: no
// request waits while a pod has room, the meter knows the state of the queue,
// each pod that needs checking is being checked, and no one waits for a check that is over.
func (m *Model) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waitsForPool() {
		m.Meter.Postpone(time.Now())
	}
	wasUnchecked := m.firstChecks.pending()
	change()
	m.settleFirstChecks()

	d, now := &m.dispatcher, time.Now()
	d.ServerSlots = m.serverSlots()
	for ticket, slot := d.Next(now); ticket != nil; ticket, slot = d.Next(now) {
		ticket.Value.finish(m.assign(ticket.Value.lease, slot), nil)
	}
	for d.Len() > 0 && m.refuses() {
		ticket := d.Front()
		d.Remove(ticket)
		ticket.Value.finish(assignment{}, m.refusal)
	}
	m.Meter.SetCapped(d.Capped())
	m.Meter.QueueBatch(d.BatchHeld(), d.Serving())
	if took, woke := m.Meter.Queue(now, d.Waiting(), d.Serving()); woke && !wasUnchecked {
		m.Series.woke(took)
	}
	if drained := d.DrainedPods(); !slices.Equal(drained, m.drainedPods) {
		m.drainedPods = drained
		m.activator.config.OnChange(m.Key)
	}
	m.scheduleChecks()

	if m.retryTimer != nil {
		m.retryTimer.Stop()
	}
	if d.Len() == 0 {
		return
	}
	if end := d.NextChange(now); !end.IsZero() {
		m.retryTimer = time.AfterFunc(end.Sub(now), func() { m.update(func() {}) })
	}
}
