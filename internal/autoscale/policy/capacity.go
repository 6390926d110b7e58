package policy

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Capacity estimates a model's capacityRPS from what its pods have coped with.
// It is a lower bound: they may be able to do more than they were ever asked.
type Capacity struct {
	// RPS is the highest rate for one pod at which requests took at most half as
	// long again as at their quickest. It is zero until there is evidence.
	RPS float64

	quickest    float64
	pods        int
	steadySince time.Time
}

// Observe adds one moment.
func (c *Capacity) Observe(rate float64, d model.Demand, ready int, now time.Time, window time.Duration) {
	// The rate is that of a whole window, in which the pods must have stayed the same.
	if ready != c.pods || d.Held > 0 {
		c.pods, c.steadySince = ready, now
	}
	const enough = 20
	if ready == 0 || now.Sub(c.steadySince) < window || d.Work.Done < enough {
		return
	}
	took := d.ServiceTime()
	if c.quickest == 0 || took < c.quickest {
		c.quickest = took
	}
	// The mean lags behind an overload, which the requests in flight show at once.
	if limit := 1.5 * c.quickest; took <= limit && float64(d.InFlight) <= rate*limit+1 {
		c.RPS = max(c.RPS, rate/float64(ready))
	}
}
