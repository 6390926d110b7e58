package policy

import (
	"math"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// These were chosen by replay; bench/compare shows what they come to.
const (
	// headroom is in standard deviations of the forecast's error.
	headroom = 1.5
	// slack is how far, in replicas, a forecast must pass a size to add one. It must
	// be back within the size to take that away, so a forecast that hovers does not flap.
	slack = 0.3
	// A forecast learns from about fitHolds of the past, and never calls for more
	// than was wanted at some moment of the last ceilingHolds.
	fitHorizons     = 10
	ceilingHorizons = 3
)

// An Trend is the replicas that a model's recent past calls for.
type Trend struct {
	Peak     int // For the highest load of the last Horizon.
	Forecast int // For the load of one Horizon from now, with headroom.
}

// A History is the recent past of a model with maxConcurrency.
//
// A pod that starts now serves one load time from now. So History learns how
// well the rate foretells the requests that are open that much later, and by how
// much it misses. Even traffic then gets little headroom and bursty traffic much.
type History struct {
	peak, ceiling Peak
	forecast      int
	timed         bool

	at      time.Time
	queued  float64  // Held, averaged over about one service time.
	awaited []sample // The steady loads of the last Horizon, oldest first.
	fit     regression
}

// Trend returns what the past calls for, as of the last Add.
func (h *History) Trend() Trend { return Trend{model.Ceil(h.peak.Value()), h.forecast} }

// Add records a moment. It should be called each second for as long as it
// returns true, and again once the model has demand.
func (h *History) Add(s *model.Settings, d model.Demand, now time.Time) (more bool) {
	const longestStep = 2 // In seconds. A longer gap was a sleep, of which nothing is learnt.
	step, horizon := min(now.Sub(h.at).Seconds(), longestStep), Horizon(s, d)
	h.at = now

	if timed(s, d) && !h.timed {
		h.peak = Peak{} // It may be that of a guess.
	}
	h.timed = timed(s, d)
	h.peak.Add(max(load(s, d), guess(s, d)), now, horizon)

	offered := h.offered(s, d, step)
	h.ceiling.Add(offered, now, ceilingHorizons*horizon)
	// A forecast of one replica changes nothing, so it need not be kept up.
	if d.Arrivals+d.InFlight+d.Held == 0 && h.peak.Value() <= 1 && h.ceiling.Value() <= 1 {
		h.peak, h.forecast, h.awaited = Peak{}, 0, nil
		return false
	}
	if waking := d.Held > 0 && d.InFlight == 0; waking || !h.timed || step <= 0 {
		return true
	}

	present := steady(s, d)
	h.awaited = append(h.awaited, sample{now, present})
	for now.Sub(h.awaited[0].at) > horizon {
		h.awaited = h.awaited[1:]
	}
	h.fit.add(h.awaited[0].value, offered, step, fitHorizons*horizon.Seconds())
	expected, deviation := h.fit.predict(present)
	want := min(expected+headroom*deviation, h.ceiling.Value())
	h.forecast = min(max(h.forecast, model.Ceil(want-slack)), model.Ceil(want))
	return true
}

// offered returns the replicas that would be busy if no request had to wait.
// Those held for longer than a service time would have ended by now.
func (h *History) offered(s *model.Settings, d model.Demand, step float64) float64 {
	held := float64(d.Held)
	if took := d.ServiceTime(); took > 0 && d.InFlight > 0 {
		h.queued = held + (h.queued-held)*math.Exp(-step/took)
	} else {
		h.queued = held
	}
	open := max(float64(d.InFlight)+held-h.queued, 0)
	// One huge batch must not decide the headroom for long after it.
	return min(open/float64(s.MaxConcurrency), 2*float64(s.MaxReplicas))
}

// A regression fits a line to pairs, of which the older count for less.
type regression struct {
	weight, meanX, meanY   float64
	varX, varY, covariance float64
}

// add gives a pair a weight, out of a total that grows up to most.
func (r *regression) add(x, y, weight, most float64) {
	r.weight = min(r.weight+weight, most)
	share, dx, dy := weight/r.weight, x-r.meanX, y-r.meanY
	r.meanX += share * dx
	r.meanY += share * dy
	r.varX = (1 - share) * (r.varX + share*dx*dx)
	r.varY = (1 - share) * (r.varY + share*dy*dy)
	r.covariance = (1 - share) * (r.covariance + share*dx*dy)
}

// predict returns y and the standard deviation of its error. The slope is kept
// between 0 and 1, since a few minutes are too little to trust any other.
func (r *regression) predict(x float64) (y, deviation float64) {
	var slope float64
	if r.varX > 0 {
		slope = min(max(r.covariance/r.varX, 0), 1)
	}
	return r.meanY + slope*(x-r.meanX), math.Sqrt(max(r.varY-2*slope*r.covariance+slope*slope*r.varX, 0))
}
