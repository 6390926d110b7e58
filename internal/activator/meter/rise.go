package meter

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/window"
)

// A rise tells a rise in demand from the chance swings of steady traffic, which
// can wait for the next regular report.
type rise struct {
	second    atomic.Int64
	allowance atomic.Int64 // What is left of that second's arrivals.
}

// add counts an arrival, and reports whether this second has had clearly more than the window's mean.
func (r *rise) add(w *window.Window, now time.Time) bool {
	second := now.Unix()
	if r.second.Load() != second && r.second.Swap(second) != second {
		mean := float64(w.Count(now)) / w.Length().Seconds()
		deviation := math.Sqrt(mean)
		r.allowance.Store(int64(mean + 2*deviation + 1))
	}
	return r.allowance.Add(-1) < 0
}
