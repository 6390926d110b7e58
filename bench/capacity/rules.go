package main

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

// A rule is one way to size a model.
type rule struct {
	name string
	run  func(course) (score, error)
}

var rules = []rule{
	{"formula", func(c course) (score, error) { return c.run(setup{formula: true}) }},
	{"slots", func(c course) (score, error) { return c.withMaximum(c.shape.Slots) }},
	{"hindsight", course.withHindsight},
	{"threshold", func(c course) (score, error) { return c.run(setup{formula: true, rival: new(threshold)}) }},
	{"targets", func(c course) (score, error) { return c.run(setup{settings: c.targets()}) }},
	{"nothing", func(c course) (score, error) { return c.run(setup{}) }},
	{"two", func(c course) (score, error) { return c.run(setup{settings: c.targets(), activators: 2}) }},
	{"unstreamed", func(c course) (score, error) { return c.run(setup{settings: c.targets(), unstreamed: true}) }},
}

func (c course) withMaximum(n int) (score, error) {
	s, err := c.run(setup{formula: true, settings: map[string]string{"maxConcurrency": strconv.Itoa(n)}})
	s.note = "maxConcurrency " + strconv.Itoa(n)
	return s, err
}

// withHindsight returns the cheapest maxConcurrency that has nine requests in ten
// on time or, if none has, that comes within two points of the best.
func (c course) withHindsight() (score, error) {
	var scores []score
	var best float64
	for _, n := range []int{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256} {
		if n > c.shape.Slots {
			break
		}
		s, err := c.withMaximum(n)
		if err != nil {
			return score{}, err
		}
		scores = append(scores, s)
		best = max(best, s.onTime)
	}
	enough := 0.9
	if best < enough {
		enough = best - 0.02
	}
	scores = slices.DeleteFunc(scores, func(s score) bool { return s.onTime < enough })
	return slices.MinFunc(scores, func(a, b score) int { return cmp.Compare(a.gpuHours, b.gpuHours) }), nil
}

// A threshold grows a model while the ninth decile of its recent answers' lateness
// is above growAbove, and shrinks it while that is below shrinkBelow.
type threshold struct {
	now    time.Time
	recent []lateness
}

type lateness struct {
	at    time.Time
	value float64
}

const (
	growAbove, shrinkBelow = 0.55, 0.4
	thresholdWindow        = 30 * time.Second
)

func (t *threshold) observe(value float64) { t.recent = append(t.recent, lateness{t.now, value}) }

func (t *threshold) decide(at sim.Sample) int {
	t.now = at.Now
	t.recent = slices.DeleteFunc(t.recent, func(l lateness) bool { return at.Now.Sub(l.at) > thresholdWindow })
	ready := max(at.Ready, 1)
	if len(t.recent) == 0 {
		return ready
	}
	byValue := func(a, b lateness) int { return cmp.Compare(a.value, b.value) }
	sorted := slices.SortedFunc(slices.Values(t.recent), byValue)
	switch high := sorted[(9*len(sorted)-1)/10].value; {
	case high > growAbove:
		return int(math.Ceil(float64(ready) * min(high/growAbove, 2)))
	case high < shrinkBelow:
		return max(int(float64(ready)*0.85), 1) // The HPA ignores a change of a tenth.
	}
	return ready
}
