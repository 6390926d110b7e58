package report

import (
	"maps"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// A Ledger keeps each activator's last report. A report replaces the one
// before it, so an activator that returns is never counted twice.
type Ledger struct {
	self   string
	onEdge func(model.Key)

	mu           sync.RWMutex
	activators   map[string]*account
	heard        bool
	holds        map[model.Key]model.PoolNotice
	holdsChanged chan struct{}
}

type account struct {
	received time.Time
	whole    uint64 // The sequence of the last whole report.
	entries  map[model.Key]*entry
	limited  bool // Some entry has usage.
}

// NewLedger returns an empty ledger. self is the activator in this process, if
// any, whose demand is read directly. onEdge is told of each model whose state
// may have changed, and must not block.
func NewLedger(self string, onEdge func(model.Key)) *Ledger {
	return &Ledger{self: self, onEdge: onEdge, activators: map[string]*account{}, holdsChanged: make(chan struct{})}
}

func (l *Ledger) record(report *reportv1.ReportRequest, now time.Time) {
	entries := make(map[model.Key]*entry, len(report.GetModels()))
	for _, msg := range report.GetModels() {
		entries[model.Key{Namespace: msg.GetNamespace(), Name: msg.GetModel()}] = decode(msg, report.GetSequence(), now)
	}
	for _, key := range l.merge(report, entries, now) {
		l.onEdge(key)
	}
}

func (l *Ledger) merge(report *reportv1.ReportRequest, entries map[model.Key]*entry, now time.Time) (edges []model.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard = true
	a := l.activators[report.GetActivator()]
	if a == nil {
		a = &account{entries: map[model.Key]*entry{}}
		l.activators[report.GetActivator()] = a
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
		a.limited = a.limited || e.usage.Open > 0
		if old == nil || report.GetPartial() || old.busy() != e.busy() || old.waking() != e.waking() || now.Sub(old.received) > silence {
			edges = append(edges, key)
		}
	}
	if !report.GetPartial() {
		a.whole, a.limited = sequence, false
		for key, e := range a.entries {
			if e.sequence < sequence {
				delete(a.entries, key)
			} else if e.usage.Open > 0 {
				a.limited = true
			}
		}
	}
	return edges
}

// Demand returns the sum of what other activators have reported for a model.
func (l *Ledger) Demand(o *catalog.Workload, now time.Time) model.Demand {
	l.mu.RLock()
	defer l.mu.RUnlock()
	var sum model.Demand
	for id, a := range l.activators {
		if e := a.entries[o.Key()]; e != nil && id != l.self {
			sum = sum.Plus(e.at(now, o.Settings.Window))
		}
	}
	return sum
}

// Ejected returns the pods of a model that live activators leave out for
// failing, once for each that does.
func (l *Ledger) Ejected(key model.Key, now time.Time) (addrs []string) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, a := range l.activators {
		if e := a.entries[key]; e != nil && now.Sub(a.received) <= silence {
			addrs = append(addrs, e.ejected...)
		}
	}
	return addrs
}

// SetHolds sets what activators are told of the pools, and reports whether
// that is a change. The caller must leave holds alone afterwards.
func (l *Ledger) SetHolds(holds map[model.Key]model.PoolNotice) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if maps.EqualFunc(holds, l.holds, model.PoolNotice.Equal) {
		return false
	}
	close(l.holdsChanged)
	l.holds, l.holdsChanged = holds, make(chan struct{})
	return true
}

// answer returns what an activator is to be told, and a channel that is closed
// when it must be told again at once.
func (l *Ledger) answer(id string, now time.Time) (*reportv1.ReportResponse, <-chan struct{}) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	var answer reportv1.ReportResponse
	for key, usage := range l.peersOf(id, now) {
		answer.Peers = append(answer.Peers, &reportv1.PeerUsage{Namespace: key.Namespace, Model: key.Name, Usage: encodeUsage(usage)})
	}
	for key, hold := range l.holds {
		answer.Holds = append(answer.Holds, &reportv1.Hold{Namespace: key.Namespace, Model: key.Name, Paused: hold.Draining, Leaving: hold.DrainingVariants, Note: hold.Note})
	}
	return &answer, l.holdsChanged
}

// peersOf returns what the live activators other than id use of each model.
func (l *Ledger) peersOf(id string, now time.Time) map[model.Key]model.Usage {
	peers := map[model.Key]model.Usage{}
	for other, a := range l.activators {
		if other == id || !a.limited || now.Sub(a.received) > silence {
			continue
		}
		for key, e := range a.entries {
			if e.usage.Open == 0 {
				continue
			}
			sum := peers[key]
			if sum.Pods == nil {
				sum.Pods = map[string]int{}
			}
			sum.Open += e.usage.Open
			for addr, n := range e.usage.Pods {
				sum.Pods[addr] += n
			}
			peers[key] = sum
		}
	}
	return peers
}

// Heard reports whether any activator has ever reported.
func (l *Ledger) Heard() bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.heard
}

// Reporting returns the number of activators that have reported lately.
func (l *Ledger) Reporting(now time.Time) int {
	l.mu.RLock()
	defer l.mu.RUnlock()
	n := 0
	for _, a := range l.activators {
		if now.Sub(a.received) <= silence {
			n++
		}
	}
	return n
}

// Prune forgets the lost activators whose last report can no longer keep any
// model in t awake, and returns how many they were.
func (l *Ledger) Prune(t *catalog.Table, now time.Time) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.activators)
	for id, a := range l.activators {
		keep := silence
		for key := range a.entries {
			if o := t.Model(key); o != nil {
				keep = max(keep, o.Settings.Window, o.Settings.IdleTimeout)
			}
		}
		if now.Sub(a.received) > keep {
			delete(l.activators, id)
		}
	}
	return before - len(l.activators)
}
