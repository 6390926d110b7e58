package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// This file has what can be checked and worked out only once the whole log is read.

func (b *builder) finish() (*Trace, error) {
	for i := range b.postponed {
		if err := b.parse(&b.postponed[i]); err != nil {
			return nil, err
		}
	}
	if err := b.check(); err != nil {
		return nil, err
	}
	t := b.assemble()
	if err := t.fillDurations(); err != nil {
		return nil, err
	}
	if b.opts.Tokens {
		if err := t.fillTokens(); err != nil {
			return nil, err
		}
	}
	nameConversations(b.prompts)
	t.Prompts, t.BlockTokens = b.prompts, blockTokens(b.prompts)
	// The order is total, so that the order of the rows never matters.
	slices.SortFunc(t.Requests, func(a, b Request) int {
		if a.At != b.At {
			return cmp.Compare(a.At, b.At)
		}
		return cmp.Or(
			cmp.Compare(a.Model, b.Model),
			cmp.Compare(a.Duration, b.Duration),
			cmp.Compare(a.Input, b.Input),
			cmp.Compare(a.Output, b.Output),
			cmp.Compare(t.lastBlock(a), t.lastBlock(b)),
			model.TrueFirst(a.Batch, b.Batch),
		)
	})
	t.Reading = b.reading(t)
	return t, nil
}

// check refuses a log that cannot be replayed, or an option that it would ignore.
func (b *builder) check() error {
	if len(b.chunk) == 0 && b.lookups > 0 {
		return errOnlyLookups
	}
	if len(b.chunk) == 0 {
		return errEmpty
	}
	if b.opts.TokenTime != (TokenTime{}) && !b.usedTokens {
		return errors.New("--token-time has no effect, as no request is timed by its tokens; " +
			"to prefer them to durations, name them with --column output=NAME")
	}
	if b.opts.Duration > 0 && !b.usedDuration {
		return errors.New("--duration has no effect, as the log says how long each request took")
	}
	return b.checkSpan()
}

// assemble numbers the models in the order of their names, and counts time from the first request.
func (b *builder) assemble() *Trace {
	names := b.names()
	t := &Trace{
		Start:    b.start(),
		Models:   slices.Compact(slices.Sorted(slices.Values(names))),
		Requests: slices.Concat(append(b.full, b.chunk)...),
	}
	ids := make([]int32, len(names))
	for old, name := range names {
		id, _ := slices.BinarySearch(t.Models, name)
		ids[old] = int32(id)
		if namespace := b.models[old].Namespace; namespace != "" {
			if t.Namespaces == nil {
				t.Namespaces = make([]string, len(t.Models))
			}
			t.Namespaces[id] = namespace
		}
	}
	for i := range t.Requests {
		r := &t.Requests[i]
		r.At, r.Model = r.At-b.earliest.at, ids[r.Model]
	}
	return t
}

// checkSpan catches times that are each plausible, but not together.
func (b *builder) checkSpan() error {
	first, last := &b.earliest, &b.latest
	c := first.columns[timeRole]
	span := float64(last.at) - float64(first.at)
	if span > float64(maxSpan) {
		return last.valueError(timeRole, fmt.Errorf("is more than five years after the %q of line %d; "+
			"correct one, or state the unit, as in --column %q",
			first.values[timeRole], first.line, "time="+c.name+":ms"))
	}
	if b.isOneInstant(time.Duration(span)) {
		return first.valueError(timeRole, b.oneInstantError(c))
	}
	// A spreadsheet's unformatted dates count days from 1900, so present dates are in the 40,000s.
	mayBeDays := first.at > 40_000*time.Second && first.at < 55_000*time.Second
	if c.unit == 0 && !b.dated && mayBeDays && span < float64(366*time.Second) {
		return first.valueError(timeRole, fmt.Errorf("may be seconds or a spreadsheet's days; "+
			"say which with --column %q or %q",
			"time="+c.name+":s", "time="+c.name+":d"))
	}
	return nil
}

// start returns the date of the first request, or zero. A number counts as a date if
// it is a Unix time after 2001.
func (b *builder) start() time.Time {
	if !b.dated && (b.earliest.at < 1e9*time.Second || b.earliest.columns[timeRole].unit == day) {
		return time.Time{}
	}
	return time.Unix(0, int64(b.earliest.at)).UTC()
}

// names returns each model's name, prefixed with its namespace if another model has the same name.
func (b *builder) names() []string {
	uses := map[string]int{}
	for _, key := range b.models {
		uses[key.Name]++
	}
	names := make([]string, len(b.models))
	for i, key := range b.models {
		if names[i] = key.Name; uses[key.Name] > 1 && key.Namespace != "" {
			names[i] = key.String()
		}
	}
	return names
}

// fillDurations gives each request without a duration its model's mean, or
// failing that the whole log's.
func (t *Trace) fillDurations() error {
	type mean struct{ sum, count float64 }
	var all mean
	means := make([]mean, len(t.Models))
	for _, r := range t.Requests {
		if m := &means[r.Model]; r.Duration != unknown {
			m.sum, m.count = m.sum+float64(r.Duration), m.count+1
			all.sum, all.count = all.sum+float64(r.Duration), all.count+1
		}
	}
	if all.count == 0 {
		return errors.New("no request has a duration or a number of tokens; give a usual one, as in --duration 5s")
	}
	for i, r := range t.Requests {
		if r.Duration == unknown {
			m := cmp.Or(means[r.Model], all)
			t.Requests[i].Duration = time.Duration(m.sum / m.count)
		}
	}
	return nil
}
