package report

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// An Aggregator sums the demand of all activators: the one in this process, and
// the last report of each other. A report replaces the one before it, so an
// activator that reconnects is never counted twice.
type Aggregator struct {
	AggregatorConfig
	started    time.Time
	warmup     warmup
	heard      atomic.Bool
	tokens     *ledger
	estimates  capacity.Shelf
	accountant accountant

	mu         sync.RWMutex
	activators map[string]*account
	board      board
}

// AggregatorConfig configures an Aggregator.
type AggregatorConfig struct {
	// Local is the activator in this process, if any, and LocalID its name in reports.
	Local   *activator.Activator
	LocalID string
	// ExpectReports is set if other activators are known to report here.
	ExpectReports bool
	// OnChange is told of each model whose state may have changed. It must not block.
	OnChange func(model.Key)
}

type account struct {
	received time.Time
	whole    uint64 // The sequence of the last whole report.
	entries  map[model.Key]*entry
	inUse    bool // Some entry has usage.
}

// NewAggregator returns an aggregator that has heard from no one.
func NewAggregator(cfg AggregatorConfig) *Aggregator {
	return &Aggregator{
		AggregatorConfig: cfg,
		started:          time.Now(),
		tokens:           newLedger(),
		activators:       map[string]*account{},
		board:            board{changed: make(chan struct{})},
	}
}

func (g *Aggregator) record(report *reportv1.ReportRequest, now time.Time) {
	if report.GetActivator() != g.LocalID {
		g.tokens.record(report, now)
	}
	g.accountant.add(duration(report.GetAccountedMs()), now)
	for _, msg := range report.GetEstimates() {
		g.Teach(decodeEstimate(msg))
	}
	entries := make(map[model.Key]*entry, len(report.GetModels()))
	for _, msg := range report.GetModels() {
		e := decode(msg, report.GetSequence(), now)
		e.holdsSeen = report.HoldsSeen
		entries[model.Key{Namespace: msg.GetNamespace(), Name: msg.GetModel()}] = e
	}
	for _, key := range g.merge(report, entries, now) {
		g.OnChange(key)
	}
}

func (g *Aggregator) merge(report *reportv1.ReportRequest, entries map[model.Key]*entry, now time.Time) (changed []model.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.heard.Store(true)
	a := g.activators[report.GetActivator()]
	if a == nil {
		a = &account{entries: map[model.Key]*entry{}}
		g.activators[report.GetActivator()] = a
	}
	// A stream that was given up may still deliver what it had buffered.
	sequence := report.GetSequence()
	if sequence < a.whole {
		return nil
	}
	a.received = now
	for key, e := range entries {
		old := a.entries[key]
		if old != nil && old.sequence > sequence {
			continue
		}
		a.entries[key] = e
		a.inUse = a.inUse || e.usage.Size() > 0
		if report.GetPartial() || e.isNews(old) {
			changed = append(changed, key)
		}
	}
	if !report.GetPartial() {
		a.whole, a.inUse = sequence, false
		for key, e := range a.entries {
			if e.sequence < sequence {
				delete(a.entries, key)
			} else if e.usage.Size() > 0 {
				a.inUse = true
			}
		}
	}
	return changed
}

// Demand returns that of all activators for a model.
func (g *Aggregator) Demand(m *catalog.Model, now time.Time) (sum model.Demand) {
	if g.Local != nil {
		sum = g.Local.Demand(m.Key, now)
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	for id, a := range g.activators {
		if e := a.entries[m.Key]; e != nil && id != g.LocalID {
			sum = sum.Plus(e.at(now, m.Settings.Window))
		}
	}
	return sum
}

// local returns a model at the activator in this process, or nil.
func (g *Aggregator) local(key model.Key) *activator.Model {
	if g.Local == nil {
		return nil
	}
	return g.Local.Model(key)
}

// Outcomes returns how a model's requests are faring at all live activators.
func (g *Aggregator) Outcomes(key model.Key, now time.Time) (sum model.Outcomes, latency model.Latency) {
	if m := g.local(key); m != nil {
		sum = m.Outcomes(now)
		latency = m.Latency()
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	for id, a := range g.activators {
		if e := a.entries[key]; e != nil && id != g.LocalID && now.Sub(a.received) <= silence {
			sum = sum.Plus(e.outcomes)
			latency = latency.Plus(decodeLatency(e.latency))
		}
	}
	return sum, latency
}

// Known reports whether the demand of any activator is known.
func (g *Aggregator) Known() bool { return g.Local != nil || g.Heard() }

// Ejected returns the pods of a model that live activators leave out for
// failing, once for each that reports it.
func (g *Aggregator) Ejected(key model.Key, now time.Time) (addrs []string) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for _, a := range g.activators {
		if e := a.entries[key]; e != nil && now.Sub(a.received) <= silence {
			addrs = append(addrs, e.ejected...)
		}
	}
	return addrs
}

// answer returns what an activator is to be told, and a channel that is closed
// when it must be told again at once.
func (g *Aggregator) answer(id string, now time.Time) (*reportv1.ReportResponse, <-chan struct{}) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	answer := reportv1.ReportResponse{HoldsVersion: g.board.version, StartedUnixMs: g.started.UnixMilli()}
	for key, usage := range g.peersOf(id, now) {
		answer.Peers = append(answer.Peers, &reportv1.PeerUsage{Namespace: key.Namespace, Model: key.Name, Usage: encodeUsage(usage)})
	}
	for key, notice := range g.board.notices {
		answer.Holds = append(answer.Holds, encodeNotice(key, notice))
	}
	return &answer, g.board.changed
}

// peersOf returns what the live activators other than id use of each model.
func (g *Aggregator) peersOf(id string, now time.Time) map[model.Key]model.Usage {
	peers := map[model.Key]model.Usage{}
	for other, a := range g.activators {
		if other == id || !a.inUse || now.Sub(a.received) > silence {
			continue
		}
		for key, e := range a.entries {
			if e.usage.Size() == 0 {
				continue
			}
			sum := peers[key]
			sum.Add(e.usage)
			peers[key] = sum
		}
	}
	return peers
}

// Heard reports whether any activator has ever reported.
func (g *Aggregator) Heard() bool { return g.heard.Load() }

// Reporting returns the number of activators that have reported lately.
func (g *Aggregator) Reporting(now time.Time) int {
	g.mu.RLock()
	defer g.mu.RUnlock()
	n := 0
	for _, a := range g.activators {
		if now.Sub(a.received) <= silence {
			n++
		}
	}
	return n
}

// Prune forgets the lost activators whose last report can no longer keep any
// model in t awake, and returns how many they were.
func (g *Aggregator) Prune(t *catalog.Table, now time.Time) int {
	g.tokens.prune(t, now)
	if t.Loaded() {
		g.estimates.Retain(t.Has)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	before := len(g.activators)
	for id, a := range g.activators {
		keep := silence
		for key := range a.entries {
			if o := t.Model(key); o != nil {
				keep = max(keep, o.Settings.Window, o.Settings.IdleTimeout)
			}
		}
		if now.Sub(a.received) > keep {
			delete(g.activators, id)
		}
	}
	return before - len(g.activators)
}
