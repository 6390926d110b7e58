package report

import (
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// This file makes an Aggregator an autoscale.Lessons. An estimate is stored nowhere: each scaler
// tells every activator, and each activator any scaler that lacks it. So it lasts while any of them does.

// Samples returns every activator's latest of a model's pods.
func (g *Aggregator) Samples(m *catalog.Model, now time.Time) (samples []capacity.Sample) {
	if local := g.local(m.Key); local != nil {
		samples = append(samples, local.Observer.Samples()...)
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	for id, a := range g.activators {
		e := a.entries[m.Key]
		if e == nil || id == g.LocalID || !e.current(now) {
			continue
		}
		for _, msg := range e.samples {
			samples = append(samples, decodeSample(msg))
		}
	}
	return samples
}

// Teach has the activators told of an estimate, in the answers to their next reports.
func (g *Aggregator) Teach(ref model.Ref, e capacity.Estimate) {
	g.estimates.Put(ref, e)
	if g.Local != nil {
		g.Local.Learn(ref, e)
	}
}

// Recall returns the best estimate that has been taught or handed on.
func (g *Aggregator) Recall(ref model.Ref) capacity.Estimate {
	if g.Local != nil {
		return g.Local.Estimates.Get(ref) // It has those of the scalers that it reports to as well.
	}
	return g.estimates.Get(ref)
}

func (g *Aggregator) estimatesSince(version uint64) (msgs []*reportv1.Estimate, now uint64) {
	changed, now := g.estimates.Since(version)
	for ref, e := range changed {
		msgs = append(msgs, encodeEstimate(ref, e))
	}
	return msgs, now
}

// handOnAge is how far a scaler's estimate may be behind another's, before it is given that.
const handOnAge = 30

// A handover hands one stream's scaler what the activator has learned from others.
type handover struct {
	version uint64 // Of the activator's shelf, as last looked at.

	mu    sync.Mutex
	known map[model.Ref]progress // What the scaler has.
}

type progress struct{ generation, age int }

func (h *handover) note(ref model.Ref, e capacity.Estimate) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.known[ref] = progress{e.Generation, e.Age}
}

// due returns the estimates that the scaler lacks.
func (h *handover) due(shelf *capacity.Shelf) (msgs []*reportv1.Estimate) {
	var changed map[model.Ref]capacity.Estimate
	changed, h.version = shelf.Since(h.version)
	h.mu.Lock()
	defer h.mu.Unlock()
	for ref, e := range changed {
		has, hasAny := h.known[ref]
		if !hasAny || e.Supersedes(capacity.Estimate{Generation: has.generation, Age: has.age + handOnAge}) {
			h.known[ref] = progress{e.Generation, e.Age}
			msgs = append(msgs, encodeEstimate(ref, e))
		}
	}
	return msgs
}
