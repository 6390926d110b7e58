// Package history keeps the recent past of the models in bounded memory, so
// that a page opened now can show it. It does no I/O and reads no clock.
package history

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Interval is how often Record should be called.
const Interval = time.Second

const (
	spanSeconds = 3600
	// The models that have been used share pointBudget points. Each gets between
	// minPoints and maxPoints.
	pointBudget          = 48 << 10 // Of 12 bytes each.
	minPoints, maxPoints = 8, 360
	maxWakes             = 50
	maxGaps              = 50
	// minGap is the shortest time between readings that counts as a gap.
	minGap = 3 * Interval
	// maxWakeLag is the longest that a wake can go unseen: the interval between an
	// activator's reports plus that between readings.
	maxWakeLag = 3 * Interval
)

// A Level is the values that the page plots.
type Level struct {
	Rate           float64
	Desired, Ready int
}

// A Reading is one object at one moment.
type Reading struct {
	Object model.Ref
	Level
	// Replicas counts those that are not ready too.
	Replicas int
	// SavedGPUs is what the object would take, if it is at zero, to stay up.
	SavedGPUs float64
	// Secondary marks a variant or role whose requests count for another object.
	Secondary bool
	// WakeStarted is zero unless a wake is under way.
	WakeStarted time.Time
	// LoadTime is how long the last wake took to load, if that is known.
	LoadTime time.Duration
	// FailedAt is when a load last failed, after FailedAfter, and left it with no replica.
	FailedAt    time.Time
	FailedAfter time.Duration
	// Parked is set from when its server is asleep until it serves again.
	Parked bool
	// UnparkTime is how long the last unpark took, if that is known.
	UnparkTime time.Duration
}

// A History is safe for concurrent use.
type History struct {
	mu     sync.Mutex
	began  time.Time
	last   time.Time
	total  track
	saved  float64              // GPU-hours.
	tracks map[model.Ref]*track // Only of objects that have been used.
	wakes  []*wake              // The oldest first.
	gaps   []Gap                // Likewise. The first is the time before the first reading.
}

type track struct {
	series
	replicaHours float64
	loadTime     time.Duration
	failedAt     time.Time
	failure      *wake // The last that addFailure listed, unless it has been ready since.
	wake         *wake // Under way.
	parked       bool  // Its next ready replica will be one that was parked.
}

// New returns a history that begins now.
func New(now time.Time) *History {
	return &History{began: now, last: now, tracks: map[model.Ref]*track{}}
}

// Began returns when the history began.
func (h *History) Began() time.Time { return h.began }

// Record adds a reading of every object.
func (h *History) Record(now time.Time, readings iter.Seq[Reading]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at, hours := uint32(now.Sub(h.began).Seconds()), now.Sub(h.last).Hours()
	limit := min(max(pointBudget/max(len(h.tracks), 1), minPoints), maxPoints)
	if h.gaps == nil || now.Sub(h.last) >= minGap {
		h.addGap(Gap{h.last.Sub(h.began).Seconds(), now.Sub(h.began).Seconds()})
	}
	var sum Level
	for r := range readings {
		h.saved += r.SavedGPUs * hours
		t := h.tracks[r.Object]
		if t == nil {
			if r.Level == (Level{}) && r.Replicas == 0 && r.WakeStarted.IsZero() && r.FailedAt.IsZero() {
				continue
			}
			t = new(track)
			h.tracks[r.Object] = t
		}
		if !r.Secondary {
			h.updateWake(t, r, now)
			sum.Rate += r.Rate
		}
		sum.Desired += r.Desired
		sum.Ready += r.Ready
		t.add(newPoint(at, r.Level), limit)
		used := float64(max(r.Replicas, r.Ready)) * hours
		t.replicaHours += used
		h.total.replicaHours += used
	}
	h.total.add(newPoint(at, sum), maxPoints)
	h.last = now
}

// addGap joins the two oldest if there are too many, so that no gap is ever shown as known.
func (h *History) addGap(g Gap) {
	if h.gaps = append(h.gaps, g); len(h.gaps) > maxGaps {
		h.gaps[1].From = h.gaps[0].From
		h.gaps = slices.Delete(h.gaps, 0, 1)
	}
}

// Retain forgets the objects that no longer exist. What they used stays in the total.
func (h *History) Retain(exists func(model.Ref) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.tracks, func(ref model.Ref, _ *track) bool { return !exists(ref) })
	h.wakes = slices.DeleteFunc(h.wakes, func(w *wake) bool { return h.tracks[w.object] == nil })
}
