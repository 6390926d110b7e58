package history

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Report is what the page is told. Its times are seconds since the history
// began, so that the browser's clock plays no part. Objects are namespace/name.
type Report struct {
	Now     float64         `json:"now"`
	Total   Past            `json:"total"`
	Objects map[string]Past `json:"objects"` // Of those asked for, the ones that have been used.
	Wakes   []Wake          `json:"wakes"`   // The latest first.
}

// Past is that of one object, or of all.
type Past struct {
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

// Report returns the total, the wakes, and the past of some objects.
func (h *History) Report(now time.Time, objects []model.Ref) Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := Report{Now: now.Sub(h.began).Seconds(), Total: h.total.past(), Objects: map[string]Past{}, Wakes: []Wake{}}
	for _, ref := range objects {
		if t := h.tracks[ref]; t != nil {
			r.Objects[ref.String()] = t.past()
		}
	}
	for _, w := range slices.Backward(h.wakes) {
		r.Wakes = append(r.Wakes, Wake{w.object.String(), w.started.Sub(h.began).Seconds(), w.took.Seconds(), w.outcome})
	}
	return r
}

func (t *track) past() Past {
	past := Past{ReplicaHours: t.replicaHours, Points: make([][4]float32, len(t.points))}
	for i, p := range t.points {
		past.Points[i] = [4]float32{float32(p.at), p.rate, float32(p.desired), float32(p.ready)}
	}
	if t.cut {
		past.From = t.points[0].at
	}
	return past
}
