package chart

import (
	"math"
	"slices"
	"strconv"
)

// An Axis spans its values, from one round number to another.
type Axis struct {
	Label string
	// Log draws powers of ten evenly. A value of zero or less lies at the axis's start.
	Log bool
	// Tight lets a linear axis leave out zero.
	Tight bool
}

func (p Point) finite() bool { return !math.IsNaN(p.X+p.Y) && !math.IsInf(p.X+p.Y, 0) }

// A scale maps its first and last ticks to two positions.
type scale struct {
	ticks    []float64
	log      bool
	from, to float64
}

// fit gives a linear axis about so many steps, or fewer.
func (a Axis) fit(values []float64, from, to, steps float64) scale {
	if a.Log {
		return scale{logTicks(values), true, from, to}
	}
	if !a.Tight || len(values) == 0 {
		values = append(values, 0)
	}
	return scale{linearTicks(slices.Min(values), slices.Max(values), steps), false, from, to}
}

func (s scale) place(v float64) float64 {
	low, high := s.ticks[0], s.ticks[len(s.ticks)-1]
	if s.log {
		v, low, high = math.Log(max(v, low)), math.Log(low), math.Log(high)
	}
	return s.from + (s.to-s.from)*(v-low)/(high-low)
}

// RoundStep returns the least of 1, 2, 5, 10, 20 and so on, or their tenths,
// that is at least the positive number given.
func RoundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

func linearTicks(low, high, steps float64) []float64 {
	if high-low <= math.Abs(high)*1e-6 {
		high = low + max(1, math.Abs(low)/10)
	}
	step := RoundStep((high - low) / steps)
	// The slack keeps a rounding error from adding a tick.
	const slack = 1e-6
	var ticks []float64
	for i := math.Floor(low/step + slack); i <= math.Ceil(high/step-slack); i++ {
		ticks = append(ticks, i*step)
	}
	return ticks
}

func logTicks(values []float64) []float64 {
	positive := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v <= 0 })
	if len(positive) == 0 {
		return []float64{1, 10}
	}
	low, high := math.Floor(math.Log10(slices.Min(positive))), math.Ceil(math.Log10(slices.Max(positive)))
	if len(positive) < len(values) || low == high {
		low-- // So that zero lies below every other value.
	}
	var ticks []float64
	for power := low; power <= high; power++ {
		ticks = append(ticks, math.Pow(10, power))
	}
	return ticks
}

// format drops the noise of binary fractions, as in 3 × 0.1.
func format(v float64) string { return strconv.FormatFloat(v, 'g', 8, 64) }
