package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// unknown is the Duration of a request whose row has none.
	unknown time.Duration = -1
	// maxDuration and maxSpan are beyond any real log, and catch a wrong unit.
	maxDuration = 7 * day
	maxSpan     = 5 * 365 * day
	// maxTime is the latest time since the epoch that fits a time.Duration, near enough.
	maxTime = 9e18
	// maxPostponed bounds the number of ambiguous rows that are kept to be parsed again at the end.
	maxPostponed = 1 << 20
	chunkSize    = 1 << 14
)

// A row is one request as text, from either format.
type row struct {
	line    int
	values  [roleCount]string
	columns [roleCount]*column
}

func (r *row) valueError(of role, err error) error {
	return errorAt(r.line, "%s: %.60q: %w", r.columns[of].name, r.values[of], err)
}

func (r *row) isBatch() bool { return strings.EqualFold(r.values[classRole], model.BatchClass) }

// joinDate puts a date column before a time of day, or in place of a missing time.
func (r *row) joinDate() {
	date, clock := r.values[dateRole], r.values[timeRole]
	switch colon := strings.IndexByte(clock, ':'); {
	case r.columns[timeRole] == nil:
		r.columns[timeRole], r.values[timeRole] = r.columns[dateRole], date
	case date != "" && (colon == 1 || colon == 2):
		r.values[timeRole] = date + " " + clock
	}
}

// A builder parses rows, of which finish makes a Trace. Until then, each At is from the log's own zero.
type builder struct {
	plainText bool
	lookups   int // The lines that are left out, as they are no work.

	opts      Options
	tokenTime TokenTime
	numbers   numberStyle
	dates     dateStyle

	// Requests are collected in chunks, since growing one slice would need three times its size.
	full      [][]Request
	chunk     []Request
	postponed []row

	ids     map[model.Key]int32
	models  []model.Key
	prompts []Prompt

	syntax  string    // "CSV" or "JSON Lines".
	header  []string  // The names of all columns.
	used    []*column // In the order of their first use.
	samples samples
	untimed int

	usedTokens       bool
	usedDuration     bool
	dated            bool // The times are dates, not numbers.
	earliest, latest timedRow
}

// A timedRow keeps a row with its time, for an error that shows only at the end.
type timedRow struct {
	row
	at time.Duration
}

func newBuilder(opts Options) *builder {
	opts.Columns.timesSuffice = opts.Duration > 0
	return &builder{opts: opts, tokenTime: cmp.Or(opts.TokenTime, defaultTokenTime), ids: map[model.Key]int32{}}
}

func (b *builder) add(r *row) error {
	r.joinDate()
	err := b.parse(r)
	if _, ok := errors.AsType[ambiguousError](err); ok && len(b.postponed) < maxPostponed {
		b.postponed = append(b.postponed, *r)
		return nil
	}
	return err
}

func (b *builder) parse(r *row) error {
	if r.values[timeRole] == "" {
		return errorAt(r.line, "the request has no time")
	}
	// Parse both before failing, since either may resolve an ambiguity in other rows.
	at, timeErr := b.time(r.values[timeRole], r.columns[timeRole])
	duration, err := b.duration(r, at, timeErr == nil)
	if timeErr != nil {
		return r.valueError(timeRole, timeErr)
	} else if err != nil {
		return err
	}
	id, err := b.model(r)
	if err != nil {
		return err
	}
	prompt, err := b.prompt(r)
	if err != nil {
		return err
	}
	tokens, err := b.tokens(r)
	if err != nil {
		return err
	}
	b.record(r, at, duration)
	if r.columns[timeRole].atEnd {
		at -= max(duration, 0)
	}
	if b.earliest.line == 0 || at < b.earliest.at {
		b.earliest = timedRow{*r, at}
	}
	if b.latest.line == 0 || at > b.latest.at {
		b.latest = timedRow{*r, at}
	}
	if len(b.chunk) == chunkSize {
		b.full, b.chunk = append(b.full, b.chunk), make([]Request, 0, chunkSize)
	}
	b.chunk = append(b.chunk, Request{at, duration, id, prompt, tokens[0], tokens[1], r.isBatch()})
	return nil
}

// record notes how a row was read, for the Reading.
func (b *builder) record(r *row, at, duration time.Duration) {
	b.use(r, timeRole)
	b.use(r, modelRole)
	b.use(r, namespaceRole)
	if r.isBatch() {
		b.use(r, classRole)
	}
	switch from := b.timedBy(r); {
	case duration == unknown:
		b.untimed++
	case from == outputRole:
		b.use(r, inputRole)
		b.use(r, outputRole)
	default:
		b.use(r, from)
		b.sample(r, at, duration, from)
	}
}

func (b *builder) time(text string, c *column) (time.Duration, error) {
	if looksLikeDate(text) {
		t, err := b.dates.parse(text, c)
		switch {
		case err != nil:
			return 0, err
		case t.Unix() < 0 || t.Unix() > maxTime/1e9:
			return 0, errors.New("is too far from the present")
		}
		b.dated = true
		return time.Duration(t.UnixNano()), nil
	}
	f, err := b.numbers.parse(text, false)
	if errors.Is(err, errNumber) {
		return 0, errDate
	}
	if f *= float64(cmp.Or(c.unit, time.Second)); math.Abs(f) > maxTime {
		return 0, fmt.Errorf("is too large; state its unit, as in --column %q (or us, or ns)", "time="+c.name+":ms")
	}
	return time.Duration(math.Round(f)), err
}

// timedBy returns the first of these that a row has: a duration, an end time, or
// else outputRole, which stands for both token counts.
func (b *builder) timedBy(r *row) role {
	for _, of := range [...]role{durationRole, endRole} {
		if !absent(r.values[of]) && !b.prefersTokens() {
			return of
		}
	}
	return outputRole
}

func (b *builder) duration(r *row, start time.Duration, started bool) (time.Duration, error) {
	from := b.timedBy(r)
	if text, c := r.values[durationRole], r.columns[durationRole]; from == durationRole {
		parse := (*numberStyle).parseDuration
		if b.opts.Columns.format.name == nginx {
			parse = (*numberStyle).parseTries
		}
		f, err := parse(&b.numbers, text, cmp.Or(c.unit, time.Second))
		switch {
		case err != nil:
		case f < 0:
			err = errors.New("must not be negative")
		case f > float64(maxDuration):
			err = fmt.Errorf("is over a week; state its unit, as in --column %q", "duration="+c.name+":ms")
		default:
			return time.Duration(math.Round(f)), nil
		}
		return 0, r.valueError(durationRole, err)
	}
	if from == endRole && started {
		return b.untilEnd(r, start)
	}
	total := unknown
	for i, each := range [...]time.Duration{b.tokenTime.Input, b.tokenTime.Output} {
		of := inputRole + role(i)
		if absent(r.values[of]) {
			continue
		}
		n, err := b.numbers.parse(r.values[of], true)
		if err != nil || n < 0 || n*float64(each) > float64(maxDuration) {
			return 0, r.valueError(of, errTokens)
		}
		total, b.usedTokens = max(total, 0)+time.Duration(n*float64(each)), true
	}
	if total == unknown && b.opts.Duration > 0 {
		b.usedDuration = true
		return b.opts.Duration, nil
	}
	return total, nil
}

// untilEnd returns the time from start to the row's end. The end column has the time
// column's unit and date order, unless it states its own.
func (b *builder) untilEnd(r *row, start time.Duration) (time.Duration, error) {
	c, like := *r.columns[endRole], r.columns[timeRole]
	c.unit, c.order = cmp.Or(c.unit, like.unit), cmp.Or(c.order, like.order)
	end, err := b.time(r.values[endRole], &c)
	if err == nil && (end < start || float64(end)-float64(start) > float64(maxDuration)) {
		err = fmt.Errorf("must be within a week after the request's time, %.60q", r.values[timeRole])
	}
	if err != nil {
		return 0, r.valueError(endRole, err)
	}
	return end - start, nil
}

// prefersTokens reports whether the user asked for tokens, in a log that may have durations too.
func (b *builder) prefersTokens() bool {
	named := &b.opts.Columns.named
	return named[durationRole].name == "" && named[endRole].name == "" && (named[inputRole].name != "" || named[outputRole].name != "")
}

func (b *builder) model(r *row) (int32, error) {
	key := model.Key{Namespace: r.values[namespaceRole], Name: r.values[modelRole]}
	if key.Name == "-" && b.opts.Columns.format.name != "" {
		key.Name = "" // This is how a proxy logs a header that was not sent.
	}
	id, known := b.ids[key]
	if !known {
		for _, of := range []role{namespaceRole, modelRole} {
			if !utf8.ValidString(r.values[of]) { // It would match no model in the configuration.
				return 0, r.valueError(of, errNotUTF8)
			}
		}
		key = model.Key{Namespace: strings.Clone(key.Namespace), Name: strings.Clone(key.Name)}
		id = int32(len(b.models))
		b.ids[key], b.models = id, append(b.models, key)
	}
	return id, nil
}
