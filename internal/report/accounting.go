package report

import (
	"cmp"
	"sync"
	"time"
)

// This file has exactly one scaler count each moment's GPU time, with no election. Every activator
// gives the time that has passed to the same one: the oldest that answers. So it makes
// no difference that they find a new one at different times.

// longestUnaccounted bounds what is made up for after an outage, since it is counted at the replicas of now.
const longestUnaccounted = 5 * time.Minute

// account returns the time that a link's scaler is to count, up to now.
func (r *Reporter) account(l *link, now time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !l.canAccount() {
		return 0
	}
	for other := range r.links {
		if other.canAccount() && other.precedes(l) {
			return 0
		}
	}
	span := min(now.Sub(r.accounted), longestUnaccounted)
	r.accounted = now
	return span
}

// canAccount is false for a scaler that does not say when it started, as it counts no GPU time either.
func (l *link) canAccount() bool { return l.up.Load() && l.scalerStarted.Load() != 0 }

func (l *link) precedes(other *link) bool {
	return cmp.Or(cmp.Compare(l.scalerStarted.Load(), other.scalerStarted.Load()), cmp.Compare(l.addr, other.addr)) < 0
}

// An accountant joins the spans that the activators give to this scaler. They overlap.
type accountant struct {
	mu    sync.Mutex
	until time.Time
	due   time.Duration
}

func (a *accountant) add(span time.Duration, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if span > 0 && now.After(a.until) {
		a.due += min(span, now.Sub(a.until))
		a.until = now
	}
}

// TakeAccountable returns the time whose GPU time this scaler has been asked to count since the last call.
func (g *Aggregator) TakeAccountable() time.Duration {
	a := &g.accountant
	a.mu.Lock()
	defer a.mu.Unlock()
	due := a.due
	a.due = 0
	return due
}
