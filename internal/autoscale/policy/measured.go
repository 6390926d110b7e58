package policy

import (
	"math"
	"time"

	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file sizes a model by the capacity that has been measured for it.

// These were chosen by replay; bench/capacity shows what they come to.
const (
	// lateShare is how many of the requests of steady traffic may wait for longer than their target allows.
	lateShare = 0.05
	// A window's count may be chance standard deviations above the mean, and still be
	// no rise. One that is newRate of them away from it starts a new mean.
	chance, newRate = 2, 3
	// meanHorizons is how far back the mean rate goes, and peakLoads for how many load times a size is kept.
	meanHorizons = 2
	peakLoads    = 2
	// It is kept for longHorizons, unless a smaller one could take shrinkMargin times the traffic. So it does not flap.
	longHorizons = 10
	shrinkMargin = 1.25
	// A model grows to at most mostGrowth times its ready pods at once, or to leastGrowth.
	mostGrowth, leastGrowth = 4, 8
	// stepShare is what a model keeps of its size at each step down, while no pod has shown a limit.
	stepShare     = 0.75
	leastStepTime = 10 * time.Second
)

// Measured is what is known of a model that learns its capacity.
type Measured struct {
	capacity.Capacity
	// MeanRate is that of the last few load times, and Queued the requests that wait inside its pods.
	MeanRate, Queued float64
	// Watched is set if its present pods have been at work for long enough to have shown a limit.
	Watched bool
	// Kept is the size that its recent past calls for.
	Kept int
}

// Binds reports whether a pod has shown a limit, and one that is below maxConcurrency.
func (m Measured) Binds(s *model.Settings) bool {
	return m.Known() && (s.MaxConcurrency == 0 || m.AtOnce < float64(s.MaxConcurrency))
}

// rate returns the rate to size for: the mean, or that of the last window if it is clearly higher.
func (m Measured) rate(s *model.Settings, d model.Demand) float64 {
	arrivals := float64(d.Arrivals)
	surely := (arrivals - chance*math.Sqrt(arrivals)) / s.Window.Seconds()
	return max(m.MeanRate, surely)
}

// need returns the replicas for the present traffic, and for any backlog.
func (m Measured) need(s *model.Settings, d model.Demand, ready int) int {
	steady := m.rate(s, d) / m.RPS
	backlog := (float64(d.Held) + m.Queued) / m.RPS / Horizon(s, d).Seconds()
	// More pods than this would come too late to help, unless the backlog is all that is left.
	mostHelpful := max(backlogShare*steady, batchGrowth*(float64(ready)-2*steady))
	return m.within(ready, max(m.withRoom(steady), model.Ceil(steady+min(backlog, mostHelpful))))
}

// within bounds a growth, in case the capacity is wrong.
func (m Measured) within(ready, replicas int) int {
	if ready == 0 {
		return replicas
	}
	return min(replicas, max(mostGrowth*ready, leastGrowth, m.Kept))
}

// withRoom returns the fewest replicas on which a load of so many finds room in time.
func (m Measured) withRoom(busy float64) int {
	busy /= m.Usable
	replicas := model.Ceil(busy)
	for replicas > 0 && replicas < math.MaxInt16 && m.late(busy, float64(replicas)) > lateShare {
		replicas++
	}
	return replicas
}

// late returns the share of random arrivals that would wait for longer than Wait. The chance of
// any wait is Sakasegawa's approximation of Erlang's formula, and a queue clears at the spare rate.
func (m Measured) late(busy, replicas float64) float64 {
	slots := replicas * m.AtOnce
	waits := math.Pow(busy/replicas, math.Sqrt(2*(slots+1))-1)
	spareRate := (replicas - busy) * m.RPS
	return waits * math.Exp(-spareRate*m.Wait.Seconds())
}

// A Past is the recent one of a model that learns its capacity.
type Past struct {
	meanRate       float64
	seconds        float64 // That the mean has had, up to its full length.
	bursts         bursts
	peak, longPeak Peak
	kept           int
	keptAt         time.Time // When kept was last called for, or took a step down.
}

// Measured returns its part of that.
func (p *Past) Measured() Measured { return Measured{MeanRate: p.meanRate, Kept: p.kept} }

// Add records a second. It should be called for as long as it returns true, and again once the model has demand.
func (p *Past) Add(s *model.Settings, d model.Demand, seen Observed, now time.Time) (more bool) {
	if d.Arrivals+d.InFlight+d.Held == 0 && p.kept <= 1 {
		*p = Past{}
		return false
	}
	p.addRate(s, d)
	p.bursts.add(s, d, now)
	if seen.Measured.Binds(s) {
		p.keepPeak(s, d, seen, now)
	} else {
		p.stepDown(s, d, seen, now)
	}
	return true
}

func (p *Past) addRate(s *model.Settings, d model.Demand) {
	window := s.Window.Seconds()
	arrivals := float64(d.Arrivals)
	p.seconds = min(p.seconds+1, meanHorizons*Horizon(s, d).Seconds())
	p.meanRate += (arrivals/window - p.meanRate) / p.seconds

	expected := p.meanRate * window
	if math.Abs(arrivals-expected) > newRate*math.Sqrt(max(arrivals, expected)) {
		p.meanRate = arrivals / window
		p.seconds = window
	}
}

// keepPeak holds any size for a short while. One that the traffic itself called for, and not
// a backlog, is held for longer, as far as traffic that is a little higher than now would need it.
func (p *Past) keepPeak(s *model.Settings, d model.Demand, seen Observed, now time.Time) {
	m := seen.Measured
	m.MeanRate = p.meanRate
	busy := m.rate(s, d) / m.RPS
	forBursts := model.Ceil(p.bursts.rate() / m.RPS / m.Usable)
	forTraffic := max(m.within(seen.Ready, m.withRoom(busy)), forBursts)
	forBacklog := m.need(s, d, seen.Ready)
	forMoreTraffic := m.withRoom(shrinkMargin * busy)

	p.peak.Add(float64(max(forTraffic, forBacklog)), now, max(peakLoads*loadTime(d), s.Window))
	p.longPeak.Add(float64(forTraffic), now, longHorizons*Horizon(s, d))
	heldShort := int(p.peak.Value())
	heldLong := min(int(p.longPeak.Value()), forMoreTraffic, p.kept)
	p.kept = min(max(heldShort, heldLong), s.MaxReplicas)
	p.keptAt = now
}

// stepDown is for a model whose pods have shown no limit. They may be only
// just enough, so it shrinks by a little at a time, and each step shows what they can take.
func (p *Past) stepDown(s *model.Settings, d model.Demand, seen Observed, now time.Time) {
	p.peak, p.longPeak = Peak{}, Peak{}
	open := d.InFlight + d.Held
	found := min(seen.Initial.Floor(s, now), open)
	if sizedByLoad := s.MaxConcurrency > 0; !sizedByLoad && found >= p.kept {
		p.kept = found
		p.keptAt = now
	}
	p.kept = min(p.kept, max(open, d.Arrivals))
	if stepUnderWay := seen.Ready > p.kept; stepUnderWay || !seen.Measured.Watched {
		p.keptAt = now
	}
	toShow := max(leastStepTime, 2*time.Duration(d.ServiceTime()*float64(time.Second)))
	if now.Sub(p.keptAt) >= toShow {
		p.kept = int(stepShare * float64(p.kept))
		p.keptAt = now
	}
}
