package main

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// A traffic is one kind, which is fitted to each shape of engine.
type traffic struct {
	name string
	make func(shape batching.Shape, chance *rand.Rand) []trace.Request
}

var (
	short = trace.Request{Input: 500, Output: 200}
	long  = trace.Request{Input: 4000, Output: 1000}
)

// fromLog thins or multiplies a log, so that it keeps so many pods busy.
func fromLog(name string, log []trace.Request, busy float64) traffic {
	return traffic{name, func(shape batching.Shape, chance *rand.Rand) (requests []trace.Request) {
		rate := float64(len(log)) / log[len(log)-1].At.Seconds()
		copies := busy * podRate(shape, log) / rate
		for _, r := range log {
			for range int(copies + chance.Float64()) {
				const spread = 2 * time.Second // Or the copies would all come in one instant.
				at := r.At + time.Duration(chance.Int64N(int64(spread)))
				requests = append(requests, trace.Request{At: at, Input: r.Input, Output: r.Output})
			}
		}
		slices.SortFunc(requests, func(a, b trace.Request) int { return cmp.Compare(a.At, b.At) })
		return requests
	}}
}

var ramp = traffic{"ramp", func(shape batching.Shape, chance *rand.Rand) (requests []trace.Request) {
	const each = 6 * time.Minute
	unit := 0.8 * podRate(shape, []trace.Request{long})
	for i, times := range []float64{2, 4, 6, 8, 10, 4, 1} {
		requests = append(requests, random(long, times*unit, time.Duration(i)*each, each, chance)...)
	}
	return requests
}}

var shift = traffic{"shift", func(shape batching.Shape, chance *rand.Rand) (requests []trace.Request) {
	const each = 12 * time.Minute
	rate := 7 * podRate(shape, []trace.Request{long})
	for i, size := range []trace.Request{short, long, short} {
		requests = append(requests, random(size, rate, time.Duration(i)*each, each, chance)...)
	}
	return requests
}}

// random returns Poisson arrivals, whose sizes are within a fifth of one request's.
func random(like trace.Request, rate float64, from, length time.Duration, chance *rand.Rand) (all []trace.Request) {
	vary := func(tokens int32) int32 { return int32(float64(tokens) * (0.8 + 0.4*chance.Float64())) }
	gap := func() time.Duration { return time.Duration(chance.ExpFloat64() / rate * float64(time.Second)) }
	for at := gap(); at < length; at += gap() {
		all = append(all, trace.Request{At: from + at, Input: vary(like.Input), Output: vary(like.Output)})
	}
	return all
}

// podRate returns the most requests a second that one pod finishes, while their mean pace is on time.
func podRate(shape batching.Shape, mix []trace.Request) (best float64) {
	for open := 1; open <= shape.Slots; open += 1 + open/8 {
		rate, slowdown := closedLoop(shape, mix, open)
		if slowdown > lateSlowdown {
			break
		}
		best = max(best, rate)
	}
	return best
}

// closedLoop keeps so many requests on one engine.
func closedLoop(shape batching.Shape, mix []trace.Request, open int) (rate, slowdown float64) {
	const requests = 2000
	chance := rand.New(rand.NewPCG(1, 1))
	engine := batching.Engine[time.Duration]{Shape: shape} // Each keeps the time of its first token.
	var now, took, alone time.Duration
	var ended int
	for ended < requests {
		for engine.Running()+engine.Waiting() < open {
			r := mix[chance.IntN(len(mix))]
			engine.Add(&batching.Sequence[time.Duration]{Input: int(r.Input), Output: int(r.Output)})
		}
		stretch := engine.Plan(time.Hour)
		now += stretch.Time
		engine.Finish(stretch, func(s *batching.Sequence[time.Duration], before, tokens int) {
			if before == 0 {
				s.Value = now
			}
			if tokens == s.Output {
				_, pace := shape.Alone(s.Input, s.Output)
				took += now - s.Value
				alone += pace * time.Duration(s.Output-1)
				ended++
			}
		})
	}
	return float64(ended) / now.Seconds(), float64(took) / float64(alone)
}
