// Package meter measures the demand for one model at one activator.
package meter

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/window"
)

// A Meter takes no lock. Arrive, Depart and the readers may be called from any
// goroutine; calls to Configure must not overlap, nor may calls to Queue,
// QueueBatch, Nudge, Sleep, GiveUp, Postpone and Loaded.
type Meter struct {
	onChange func()
	config   atomic.Pointer[config]

	open         atomic.Int64 // Held or in flight.
	held         atomic.Int64
	capped       atomic.Int64              // Held too, but not in held.
	sleptAt      atomic.Pointer[time.Time] // Nil unless no request has come since.
	loadTime     atomic.Int64
	lastActive   stamp
	lastArrival  stamp
	lastDeferred stamp
	wakeStarted  stamp
	postponed    time.Time
	rise         rise
	batch        batch

	outcomes
}

type config struct {
	// windows[0] takes the arrivals. Any others were replaced when the length
	// changed, and are read until they run out, so that no count is lost.
	windows     []*window.Window
	idleTimeout time.Duration
	wakeTimeout time.Duration
	eager       bool
}

// lead is how close to its idle timeout a model may come before a request must be
// reported at once. It exceeds the time between reports, so a scaler never sees
// a model fall idle while a request is still waiting to be reported.
const lead = 2 * time.Second

// New returns a meter that calls onChange for what a scaler must learn at once:
// the first request after a silence, and the start and the end of a wake.
// onChange must not block.
func New(s *model.Settings, now time.Time, onChange func()) *Meter {
	m := &Meter{onChange: onChange}
	for _, s := range []*stamp{
		&m.lastActive, &m.lastArrival, &m.lastDeferred, &m.wakeStarted, &m.silentSince, &m.batch.lastActive,
	} {
		s.origin = now
	}
	m.config.Store(&config{})
	m.Configure(s, false, now)
	return m
}

// Configure applies new settings and keeps what was counted.
// An eager meter also calls onChange whenever its model turns busy or idle,
// which a pool must know.
func (m *Meter) Configure(s *model.Settings, eager bool, now time.Time) {
	old := m.config.Load().windows
	next := &config{idleTimeout: s.IdleTimeout, wakeTimeout: s.WakeTimeout, eager: eager}
	if len(old) == 0 || old[0].Length() != s.Window {
		next.windows = append(next.windows, window.New(s.Window, now))
	}
	for i, w := range old {
		if i == 0 || w.Count(now) > 0 {
			next.windows = append(next.windows, w)
		}
	}
	m.config.Store(next)
}

// Arrive counts a request. The caller must call Depart when it ends.
func (m *Meter) Arrive(now time.Time) {
	m.Count(now)
	m.Enter(now)
}

// Count is the part of Arrive that adds to the rate. It reports whether the rate is rising.
func (m *Meter) Count(now time.Time) (rising bool) {
	w := m.config.Load().windows[0]
	w.Add(now)
	return m.rise.add(w, now)
}

// Defer records that a client which waited has been told to come back, or given to a fallback.
func (m *Meter) Defer(now time.Time) { m.lastDeferred.swap(now) }

// Enter is the rest of Arrive.
func (m *Meter) Enter(now time.Time) {
	c := m.config.Load()
	first := m.open.Add(1) == 1
	woken := m.noteArrival(now)
	if last := m.lastActive.swap(now); woken || first && (c.eager || now.Sub(last) >= c.idleTimeout-lead) {
		m.onChange()
	}
}

// noteArrival reports whether that ends an order to sleep.
func (m *Meter) noteArrival(now time.Time) (woken bool) {
	m.lastArrival.swap(now)
	return m.sleptAt.Load() != nil && m.sleptAt.Swap(nil) != nil
}

// Nudge counts as a request that came and left, but not towards the rate. Unless
// a pod is ready, it starts a wake.
func (m *Meter) Nudge(now time.Time, ready bool) {
	m.lastArrival.swap(now)
	m.lastActive.swap(now)
	m.Defer(now)
	m.sleptAt.Store(nil)
	if !ready && now.Sub(m.wakeStarted.load()) >= m.config.Load().wakeTimeout {
		m.wakeStarted.swap(now)
	}
	m.onChange()
}

// clockSkew bounds how far an order's time may be from the clocks of Rouse's processes.
const clockSkew = time.Minute

// Sleep records that the model was put to sleep at a time, or with zero that it no longer is.
// That gives up a wake, and makes the next request one to report at once.
//
// A fresh order comes after every request so far, whatever the clock of whoever gave it.
func (m *Meter) Sleep(at, now time.Time) {
	fresh := now.Sub(at) < clockSkew
	if at.IsZero() || !fresh && m.lastArrival.load().After(at) {
		m.sleptAt.Store(nil)
		return
	}
	m.sleptAt.Store(&at)
	m.wakeStarted.clear()
	m.onChange()
}

// GiveUp ends a wake that has failed.
func (m *Meter) GiveUp() { m.wakeStarted.clear() }

// Depart ends a request.
func (m *Meter) Depart(now time.Time) {
	// Stamp first: a reader must never find nothing open and an old stamp.
	m.lastActive.swap(now)
	left := m.open.Add(-1)
	if left == m.held.Load()+m.capped.Load() && (m.config.Load().eager || m.sleptAt.Load() != nil) {
		m.onChange()
	}
}

// SetCapped records how many requests wait for their tenant's maxConcurrency.
func (m *Meter) SetCapped(n int) { m.capped.Store(int64(n)) }

// Queue records how many other requests are held, and whether any pod is ready. If
// that ends a wake, it returns how long the wake took.
func (m *Meter) Queue(now time.Time, held int, ready bool) (woke time.Duration, ok bool) {
	grew := int64(held) > m.held.Swap(int64(held))
	started := m.wakeStarted.load()
	waking := now.Sub(started) < m.config.Load().wakeTimeout
	switch {
	case ready && waking:
		// A model that loaded after its client left gets a full idleTimeout,
		// or it would be stopped before the retry arrives.
		m.lastActive.swap(now)
		m.wakeStarted.clear()
		m.onChange()
		return now.Sub(started), true
	case ready:
		m.wakeStarted.clear()
	case held > 0 && (started.IsZero() || !waking && grew):
		m.wakeStarted.swap(now)
		m.onChange()
	}
	return 0, false
}

// Postpone records that until now the model has waited for room in its pool,
// which is no part of its load time.
func (m *Meter) Postpone(now time.Time) { m.postponed = now }

// Loaded records that a pod is ready for the first time since it started. If a
// wake waits for it, that gives the load time. It must come before Queue's call.
func (m *Meter) Loaded(now time.Time) {
	started := m.wakeStarted.load()
	took := min(now.Sub(started), now.Sub(m.postponed))
	if now.Sub(started) < m.config.Load().wakeTimeout && took > 0 {
		m.loadTime.Store(int64(took))
	}
}

// RecallLoadTime takes one that was measured elsewhere, unless the meter has its own.
func (m *Meter) RecallLoadTime(d time.Duration) { m.loadTime.CompareAndSwap(0, int64(d)) }

// Open returns the number of requests that are held or in flight, batch work too.
func (m *Meter) Open() int { return int(m.open.Load() + m.batch.open.Load()) }

// Buckets yields the arrivals that count at now.
func (m *Meter) Buckets(now time.Time) iter.Seq[window.Bucket] {
	return func(yield func(window.Bucket) bool) {
		windows := m.config.Load().windows
		for _, w := range windows {
			for b := range w.Buckets(now) {
				if b.Age < windows[0].Length() && !yield(b) {
					return
				}
			}
		}
	}
}

// Activity is Demand without the cost of counting the arrivals.
func (m *Meter) Activity() model.Demand {
	// The order of these loads mirrors that of the stores above.
	d := model.Demand{Held: int(m.held.Load()), Capped: int(m.capped.Load()), LoadTime: time.Duration(m.loadTime.Load())}
	d.InFlight = max(int(m.open.Load())-d.Held-d.Capped, 0)
	d.Batch = m.batch.demand()
	d.WakeStarted = m.wakeStarted.load()
	d.LastActive = m.lastActive.load()
	d.LastDeferred = m.lastDeferred.load()
	d.LastArrival = m.lastArrival.load()
	if sleptAt := m.sleptAt.Load(); sleptAt != nil && !d.LastArrival.IsZero() {
		// A time grows later on its way to a scaler, which must not take it for a new request.
		d.LastArrival = sleptAt.Add(-clockSkew)
	}
	return d
}

// Demand returns what the meter has seen, as of now.
func (m *Meter) Demand(now time.Time) model.Demand {
	d := m.Activity()
	length := m.config.Load().windows[0].Length()
	if d.InFlight+d.Held == 0 && d.LastActive.Before(now.Add(-length)) {
		return d // As for most models of a large catalog, at each of many looks.
	}
	for b := range m.Buckets(now) {
		d.AddArrivals(b.Count, b.Age, length)
	}
	return d
}

// A stamp is an atomic time.Time that keeps its monotonic reading.
type stamp struct {
	origin time.Time
	offset atomic.Int64 // Nanoseconds after origin, plus one; zero is unset.
}

func (s *stamp) load() time.Time { return s.time(s.offset.Load()) }
func (s *stamp) clear()          { s.offset.Store(0) }

func (s *stamp) swap(t time.Time) time.Time {
	return s.time(s.offset.Swap(int64(max(t.Sub(s.origin), 0)) + 1))
}

func (s *stamp) time(offset int64) time.Time {
	if offset == 0 {
		return time.Time{}
	}
	return s.origin.Add(time.Duration(offset - 1))
}
