package history

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Report is the JSON that the page reads. Its times are seconds since the history
// began, so that the browser's clock does not matter. Objects are named as
// namespace/name.
type Report struct {
	Started time.Time           `json:"started"` // As in the status of the same process.
	Now     float64             `json:"now"`
	Total   Timeline            `json:"total"`
	Objects map[string]Timeline `json:"objects"` // Of those asked for, the ones that have been used.
	Wakes   []Wake              `json:"wakes"`   // The latest first.
	Gaps    []Gap               `json:"gaps"`
	// SavedGPUHours is what all objects have saved by being at zero.
	SavedGPUHours float64 `json:"savedGPUHours"`
}

// A Gap is a time with no readings, as while the process starts or is frozen.
type Gap struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
}

// A Timeline is the history of one object, or the sum of all.
type Timeline struct {
	ReplicaHours float64 `json:"replicaHours"`
	// Points are the changes, each as time, rate, desired and ready.
	Points [][4]float32 `json:"points"`
	// From is the time before which nothing is known.
	From uint32 `json:"from"`
}

// A Wake lasts from the first held request to the first ready pod.
type Wake struct {
	Object  string  `json:"object"`
	Started float64 `json:"started"`
	Seconds float64 `json:"seconds"`
	Outcome Outcome `json:"outcome"`
}

// Report returns the total, the wakes, and the timelines of the given objects.
func (h *History) Report(now time.Time, objects []model.Ref) Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := Report{Now: now.Sub(h.began).Seconds(), Total: h.total.timeline(), Objects: map[string]Timeline{}, Wakes: []Wake{}}
	r.Started, r.Gaps, r.SavedGPUHours = h.began, slices.Clone(h.gaps), h.saved
	if h.gaps == nil || now.Sub(h.last) >= minGap {
		r.Gaps = append(r.Gaps, Gap{h.last.Sub(h.began).Seconds(), r.Now})
	}
	for _, ref := range objects {
		if t := h.tracks[ref]; t != nil {
			r.Objects[ref.String()] = t.timeline()
		}
	}
	for _, w := range slices.Backward(h.wakes) {
		r.Wakes = append(r.Wakes, Wake{w.object.String(), w.started.Sub(h.began).Seconds(), w.took.Seconds(), w.outcome})
	}
	return r
}

func (t *track) timeline() Timeline {
	past := Timeline{ReplicaHours: t.replicaHours, Points: make([][4]float32, len(t.points))}
	for i, p := range t.points {
		past.Points[i] = [4]float32{float32(p.at), p.rate, float32(p.desired), float32(p.ready)}
	}
	if t.truncated {
		past.From = t.points[0].at
	}
	return past
}
