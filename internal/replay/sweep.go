package replay

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/chart"
)

const (
	maxChoices = 100
	poolPrefix = "pool."
	loadTime   = "load-time"
)

var errTooMany = fmt.Errorf("has more than %d values; take a longer step", maxChoices)

// A Sweep is the values to try for one key: a setting, a timer, load-time, or
// pool.NAME for a pool's size.
type Sweep struct {
	Key    string
	Values []string
}

// ParseSweep reads "key=a,b,c", "key=from..to" or "key=from..to:step".
func ParseSweep(text string) (sweep Sweep, err error) {
	key, values, _ := strings.Cut(text, "=")
	keys := append(model.Keys(), loadTime, poolPrefix+"NAME")
	for _, t := range Timers {
		keys = append(keys, t.Name)
	}
	sweep = Sweep{key, model.ParseList(values)}
	switch {
	case len(sweep.Values) == 0:
		err = errors.New("want KEY=a,b,c or KEY=from..to[:step], such as idleTimeout=1m..10m or pool.main=4,8,16")
	case !slices.Contains(keys, key) && !strings.HasPrefix(key, poolPrefix):
		err = model.UnknownKey(key, keys)
	case strings.Contains(values, ".."):
		sweep.Values, err = expand(values)
	case len(sweep.Values) > maxChoices:
		err = errTooMany
	}
	return sweep, err
}

// apply returns the setup with one of the sweep's values.
func (sw Sweep) apply(s Setup, value string) (_ Setup, err error) {
	timer := slices.IndexFunc(Timers, func(t Timer) bool { return t.Name == sw.Key })
	switch pool, isPool := strings.CutPrefix(sw.Key, poolPrefix); {
	case isPool:
		s.resized, err = model.ParsePool(pool + "=" + value)
	case timer >= 0:
		err = s.SetTimer(Timers[timer], value)
	case sw.Key == loadTime:
		s.LoadTime, err = model.ParseDuration(value)
	default:
		err = s.Set(sw.Key + "=" + value)
	}
	return s, err
}

// expand lists a range of numbers or durations, both its ends included.
func expand(text string) ([]string, error) {
	ends, stepText, stepped := strings.Cut(text, ":")
	fromText, toText, _ := strings.Cut(ends, "..")
	timed := strings.ContainsAny(text, "smh")
	from, fromOK := parseBound(fromText, timed)
	to, toOK := parseBound(toText, timed)
	step, stepOK := parseBound(stepText, timed)
	switch {
	case !fromOK || !toOK || stepped && !stepOK:
		return nil, errors.New("want a range of numbers or durations, such as 1..8 or 30s..5m:30s")
	case from >= to || stepped && step <= 0:
		return nil, errors.New("want a range that rises, by a step above zero")
	}
	origin := from
	if !stepped {
		step = defaultStep(from, to, timed)
		origin = math.Floor(from/step+1e-9) * step // So that the values between are round.
	}
	if (to-from)/step > maxChoices-1 {
		return nil, errTooMany
	}
	format := func(v float64) string { return strconv.FormatFloat(v, 'g', 12, 64) }
	if timed {
		format = func(v float64) string { return brief(time.Duration(math.Round(v*1e3)) * time.Millisecond) }
	}
	values := []string{format(from)}
	for i := 1.0; origin+i*step < to; i++ {
		values = append(values, format(origin+i*step))
	}
	return slices.Compact(append(values, format(to))), nil
}

// parseBound reads a number, or if timed a duration in seconds.
func parseBound(text string, timed bool) (float64, bool) {
	if text = strings.TrimSpace(text); timed {
		d, err := model.ParseDuration(text)
		return d.Seconds(), err == nil
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && math.Abs(f) < 1e9
}

// defaultStep returns a round step that gives about ten values. It is an integer if both ends are.
func defaultStep(from, to float64, timed bool) float64 {
	least := (to - from) / 10
	if from == math.Trunc(from) && to == math.Trunc(to) {
		least = max(least, 1)
	}
	for _, unit := range []float64{3600, 60} {
		if timed && least > unit/2 {
			return unit * chart.RoundStep(max(least/unit, 1))
		}
	}
	if timed && least > 20 {
		return 30
	}
	return chart.RoundStep(least)
}
