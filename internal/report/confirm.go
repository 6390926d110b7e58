package report

import (
	"cmp"
	"maps"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file sends notices to the activators, and finds which drains all of them have confirmed.

// A board has the notices in force.
type board struct {
	notices map[model.Key]model.Notice
	version uint64 // Grows with each change.
	// since has the version from which on each pod has been named. An activator that has not seen
	// that one may be confirming an earlier drain, and have sent the pod a request since.
	since   map[model.Key]map[string]uint64
	changed chan struct{}
}

func (b *board) set(notices map[model.Key]model.Notice) (changed bool) {
	if maps.EqualFunc(notices, b.notices, model.Notice.Equal) {
		return false
	}
	b.version++
	since := map[model.Key]map[string]uint64{}
	for key, notice := range notices {
		since[key] = map[string]uint64{}
		for _, pod := range notice.DrainingPods {
			since[key][pod] = cmp.Or(b.since[key][pod], b.version)
		}
	}
	b.notices = notices
	b.since = since
	close(b.changed)
	b.changed = make(chan struct{})
	return true
}

// SetNotices sets what all activators are told of pools and drains. The caller must
// leave the map alone afterwards, and calls must not overlap.
func (g *Aggregator) SetNotices(notices map[model.Key]model.Notice) {
	g.mu.Lock()
	changed := g.board.set(notices)
	g.mu.Unlock()
	// An activator that reports to its own process is told twice, and both agree.
	if changed && g.Local != nil {
		g.Local.SetNotices(g.LocalID, notices)
	}
}

// A tally sums what the activators say of one model's pods.
type tally struct {
	open      map[string]int
	confirmed map[string]int
	live      int // The activators that must confirm a drain.
}

func (t *tally) add(pod string, open int, confirms bool) {
	t.open[pod] += open
	if confirms {
		t.confirmed[pod]++
	}
}

// Loads returns what a model's pods have to do, by name. A pod counts as draining
// only once every live activator has said so. The requests of a silent one count
// for as long as they do in Demand.
func (g *Aggregator) Loads(m *catalog.Model, now time.Time) map[string]model.PodLoad {
	t := tally{open: map[string]int{}, confirmed: map[string]int{}}
	g.tallyLocal(&t, m.Key)

	g.mu.RLock()
	defer g.mu.RUnlock()
	for pod := range g.board.since[m.Key] {
		t.add(pod, 0, false) // With no activator left, it is drained.
	}
	for id, a := range g.activators {
		if id != g.LocalID {
			g.tallyAccount(&t, a, m, now)
		}
	}
	loads := make(map[string]model.PodLoad, len(t.open))
	for pod, open := range t.open {
		_, named := g.board.since[m.Key][pod]
		ordered := named || t.confirmed[pod] > 0
		loads[pod] = model.PodLoad{Open: open, Draining: ordered && t.confirmed[pod] == t.live}
	}
	return loads
}

func (g *Aggregator) tallyLocal(t *tally, key model.Key) {
	if g.Local == nil {
		return
	}
	t.live++
	for pod, load := range g.Local.Loads(key) {
		t.add(pod, load.Open, load.Draining)
	}
}

func (g *Aggregator) tallyAccount(t *tally, a *account, m *catalog.Model, now time.Time) {
	live := now.Sub(a.received) <= silence
	if live {
		t.live++
	}
	e := a.entries[m.Key]
	if e == nil || !live && now.Sub(e.received) >= m.Settings.Window {
		return
	}
	for _, p := range e.pods {
		current := e.holdsSeen == nil || *e.holdsSeen >= g.board.since[m.Key][p.GetName()]
		t.add(p.GetName(), int(p.GetOpen()), live && current && p.GetDraining())
	}
}
