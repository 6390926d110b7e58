package sim

import (
	"math"
	"slices"
	"time"
)

// A tally is an outcome in the making.
type tally struct {
	Outcome
	waits              []time.Duration // Those above zero.
	podRequests        []int
	firstTokens, paces []time.Duration
}

func (t *tally) add(wait time.Duration) {
	if t.Requests++; wait > 0 {
		t.waits = append(t.waits, wait)
	}
}

func (t *tally) outcome() Outcome {
	slices.Sort(t.waits)
	t.Waited = len(t.waits)
	rank := func(share float64) time.Duration {
		if i := int(math.Ceil(share*float64(t.Requests))) - 1 - (t.Requests - t.Waited); i >= 0 {
			return t.waits[i]
		}
		return 0
	}
	var seconds float64
	for _, wait := range t.waits {
		seconds += wait.Seconds()
	}
	t.Mean = time.Duration(seconds / float64(max(t.Requests, 1)) * float64(time.Second))
	t.P50, t.P95, t.P99, t.Max = rank(0.5), rank(0.95), rank(0.99), rank(1)
	t.TTFT = ninthDecile(t.firstTokens)
	t.TPOT = ninthDecile(t.paces)
	return t.Outcome
}

func ninthDecile(times []time.Duration) time.Duration {
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return times[(9*len(times)-1)/10]
}

func (s *simulation) result() Result {
	r := Result{Duration: max(s.end-s.From, 0), Timeline: s.timeline.points}
	var total tally
	for m := range s.catalog.Table().Models() {
		v := s.services[m]
		for _, w := range v.variants {
			for _, p := range w.pods {
				if p.state != pending {
					p.bill()
				}
			}
		}
		o := v.tally.outcome()
		estimate := s.autoscaler.Estimate(m.Variants[0])
		r.Models = append(r.Models, ModelOutcome{m.Key, o, v.tally.podRequests, estimate.Capacity(m.Settings)})
		total.Requests, total.Failed, total.Wakes = total.Requests+o.Requests, total.Failed+o.Failed, total.Wakes+o.Wakes
		total.GPUHours, total.ReplicaSeconds = total.GPUHours+o.GPUHours, total.ReplicaSeconds+o.ReplicaSeconds
		total.PromptTokens, total.CachedTokens = total.PromptTokens+o.PromptTokens, total.CachedTokens+o.CachedTokens
		total.Unparks += o.Unparks
		total.Batch += o.Batch
		total.BatchGivenUp += o.BatchGivenUp
		total.waits = append(total.waits, v.tally.waits...)
		total.firstTokens = append(total.firstTokens, v.tally.firstTokens...)
		total.paces = append(total.paces, v.tally.paces...)
	}
	r.Total = total.outcome()
	return r
}

// A timeline spreads what happens over points of equal width.
type timeline struct {
	points []Point
	width  time.Duration
}

func newTimeline(n int, end time.Duration) timeline {
	t := timeline{points: make([]Point, n), width: end/time.Duration(max(n, 1)) + 1}
	for i := range t.points {
		t.points[i].At = time.Duration(i) * t.width
	}
	return t
}

func (t *timeline) arrival(at time.Duration) {
	if len(t.points) > 0 {
		t.points[at/t.width].Rate += 1 / t.width.Seconds()
	}
}

// span adds a stretch of time in which nothing changed.
func (t *timeline) span(from, to time.Duration, held, replicas, ready int) {
	for i := int(from / t.width); i < len(t.points) && t.points[i].At < to; i++ {
		p := &t.points[i]
		share := float64(min(to, p.At+t.width)-max(from, p.At)) / float64(t.width)
		p.Held += share * float64(held)
		p.Replicas += share * float64(replicas)
		p.Ready += share * float64(ready)
	}
}
