package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxSamples is enough requests for a median.
	maxSamples = 4096
	// A wrong unit is off by a factor of 1,000. These limits leave room for a
	// server that is much slower or faster than defaultTokenTime.
	tooSlow, tooFast = 30, 0.01
	// overhead keeps a request of a few tokens from looking slow.
	overhead = 100 * time.Millisecond
	// longRequest is a median duration that is more likely a count of milliseconds.
	longRequest = time.Minute
	// usualRequest tells milliseconds from smaller units.
	usualRequest = 3 * time.Second
)

// Samples hold the durations that a log states, in seconds, and their ratios
// to what the same rows imply.
type samples struct{ durations, toEnds, toTokens []float64 }

// sample compares a row's duration with the columns that did not supply it.
// They may hold anything, so a value that cannot be parsed is passed over.
func (b *builder) sample(r *row, start, duration time.Duration, from role) {
	s := &b.samples
	if len(s.durations) == maxSamples || duration == 0 {
		return
	}
	s.durations = append(s.durations, duration.Seconds())
	input, _ := parseFloat(r.values[inputRole])
	output, _ := parseFloat(r.values[outputRole])
	if implied := input*float64(defaultTokenTime.Input) + output*float64(defaultTokenTime.Output); implied > 0 {
		s.toTokens = append(s.toTokens, float64(duration)/(implied+float64(overhead)))
	}
	if from == durationRole && looksLikeDate(r.values[endRole]) == looksLikeDate(r.values[timeRole]) && r.values[endRole] != "" {
		scratch := builder{numbers: b.numbers, dates: b.dates} // So that the style of an unused column teaches nothing.
		if implied, err := scratch.untilEnd(r, start); err == nil && implied > 0 {
			s.toEnds = append(s.toEnds, float64(duration)/float64(implied))
		}
	}
}

// doubts tests the reading against the rest of the log. They are not errors,
// since an unusual log may be right.
func (b *builder) doubts(t *Trace) []string {
	durations := b.doubtDurations()
	return slices.DeleteFunc([]string{b.doubtTimes(t, durations == ""), durations, b.doubtModel()}, func(s string) bool { return s == "" })
}

func (b *builder) doubtDurations() string {
	// Durations that come from an end are in the unit of the times.
	c := cmp.Or(b.firstUsed(durationRole), b.firstUsed(timeRole))
	s := &b.samples
	// Rouse's own durations are in seconds, however fast its tokens make the server seem.
	if !c.open() || len(s.durations) == 0 || b.opts.Columns.format.name == ownLog {
		return ""
	}
	typical := median(s.durations)
	ratio, against := 1.0, ""
	switch {
	case len(s.toEnds) > 0:
		ratio, against = median(s.toEnds), "its start and end suggest"
	case len(s.toTokens) > 0:
		ratio, against = median(s.toTokens), "its tokens suggest"
	case c.role == durationRole && c.unit == time.Millisecond && c.fractional: // Envoy's are whole.
		return c.doubt("the median request takes "+roughly(typical), Unit(time.Second))
	// nginx's seconds have fractions, so whole numbers are from another program.
	case (c.source == "" || b.opts.Columns.format.name == nginx && !c.fractional) && typical > longRequest.Seconds():
		return c.doubt("the median request takes "+roughly(typical), c.likelyUnit(max(typical/usualRequest.Seconds(), 1000)))
	}
	if ratio < tooSlow && ratio > tooFast {
		return ""
	}
	return c.doubt(fmt.Sprintf("the median request takes %s, but %s %s", roughly(typical), against, roughly(typical/ratio)), c.likelyUnit(ratio))
}

// doubtTimes tests the unit of the times by how many requests it leaves open at once.
func (b *builder) doubtTimes(t *Trace, durationsFit bool) string {
	c, span := b.firstUsed(timeRole), t.Span()
	if !c.open() || span == 0 || !t.Start.IsZero() || !durationsFit && b.firstUsed(durationRole) == nil {
		return ""
	}
	var load float64
	for _, r := range t.Requests {
		load += float64(r.Duration) / float64(span)
	}
	effect := fmt.Sprintf("the log spans %s, with a mean of %s requests open", roughly(span.Seconds()), twoDigits(load))

	if c.unit == time.Millisecond {
		// A format that counts whole milliseconds from zero has been filled with something else.
		if c.fractional || b.earliest.at > 1e9*time.Millisecond || load > 2000 {
			return c.doubt(effect, Unit(time.Second))
		}
		return ""
	}
	// Milliseconds that are read as seconds give a long log that is nearly idle.
	// Fractions speak for seconds, and so do durations that are in seconds.
	duration := b.firstUsed(durationRole)
	inSeconds := durationsFit && (duration != nil && duration.bare && duration.source == "" || duration == nil && len(b.samples.toTokens) > 0)
	var idle bool
	switch {
	case inSeconds:
		idle = load < 0.1 && !c.fractional && len(t.Requests) > 2
	case c.fractional:
		idle = load < 0.1
	default:
		idle = load < 5 || !durationsFit
	}
	switch {
	case c.source != "":
	case idle && span >= 1000*time.Second:
		return c.doubt(effect, Unit(time.Millisecond))
	case load > 2000 && durationsFit:
		return c.doubt(effect, Unit(time.Minute))
	}
	return ""
}

func (b *builder) doubtModel() string {
	i := slices.IndexFunc(b.header, func(name string) bool { return strings.Contains(strings.ToLower(name), "model") })
	if i < 0 || slices.ContainsFunc(b.header, func(name string) bool {
		c := b.opts.Columns.find(name)
		return c != nil && c.role == modelRole
	}) || b.firstUsed(modelRole) != nil {
		return ""
	}
	return fmt.Sprintf("All requests were taken to be for one model. If %.80q names their models, add --column %s.", b.header[i], quoteArgument("model="+b.header[i]))
}

// open reports whether the column has numbers whose unit neither it nor the user states.
func (c *column) open() bool { return c.bare && c.source != FromFlag && c.source != FromName }

// likelyUnit returns the other unit that best explains values that are too large by this factor.
func (c *column) likelyUnit(factor float64) Unit {
	others := slices.DeleteFunc([]Unit{Unit(time.Nanosecond), Unit(time.Microsecond), Unit(time.Millisecond), Unit(time.Second), Unit(time.Minute)},
		func(u Unit) bool { return u == c.unitOrSeconds() })
	misfit := func(u Unit) float64 { return math.Abs(math.Log(factor * float64(u) / float64(c.unitOrSeconds()))) }
	return slices.MinFunc(others, func(a, b Unit) int { return cmp.Compare(misfit(a), misfit(b)) })
}

func (c *column) doubt(effect string, other Unit) string {
	flag := func(u Unit) string { return "--column " + quoteArgument(roleNames[c.role]+"="+c.name+":"+u.Symbol()) }
	return fmt.Sprintf("%q may be in %s. It was read as %s, so %s. Settle it with %s or %s.",
		c.name, other, c.unitOrSeconds(), effect, flag(other), flag(c.unitOrSeconds()))
}

var plainArgument = regexp.MustCompile(`^[\w.:=@/-]+$`)

// quoteArgument makes text safe to paste into a shell.
func quoteArgument(text string) string {
	if plainArgument.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func twoDigits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func roughly(seconds float64) string {
	switch {
	case seconds >= 3600:
		return twoDigits(seconds/3600) + " h"
	case seconds >= 120:
		return twoDigits(seconds/60) + " min"
	}
	return twoDigits(seconds) + " s"
}

// isOneInstant reports whether the requests' times are too close to be when they came. One
// who has named the column is believed, as long as they differ at all. So is Rouse's own log.
func (b *builder) isOneInstant(span time.Duration) bool {
	const instant = 500 * time.Millisecond // The report would give the span as 0s.
	several := len(b.chunk) > 1 || len(b.full) > 0
	named := b.opts.Columns.named[timeRole].name != ""
	believed := named || b.opts.Columns.format.name == ownLog
	return several && (span == 0 || span < instant && !believed)
}

func (b *builder) oneInstantError(c *column) error {
	const problem = "is the time of every request, or nearly so, and so cannot be when they came"
	if b.plainText {
		return errors.New(problem + "; replay a log that covers more time")
	}
	return fmt.Errorf("%s; name the right column and its unit with --column time=NAME:UNIT, "+
		"or if it is when they ended, give --column %q", problem, "end="+c.name)
}
