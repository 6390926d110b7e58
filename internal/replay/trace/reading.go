package trace

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
)

// A Reading says how a log was understood, so that its user can check that.
type Reading struct {
	// Format is the name of a known format, or else "CSV" or "JSON Lines".
	Format string
	// Columns are those from which some request took a value.
	Columns []UsedColumn
	// TokenTime is zero unless some request was timed by its tokens.
	TokenTime TokenTime
	// Untimed counts the requests that were given their model's mean duration.
	Untimed int
	// Lookups counts the health checks and listings that were left out.
	Lookups int
	// Doubts are sentences. Each names the --column that would settle it.
	Doubts []string
}

// A UsedColumn is a column of the log, with the meaning that it was given.
type UsedColumn struct {
	Role, Name string
	// Unit and Source are zero unless the column has bare numbers that measure time.
	Unit   Unit
	Source UnitSource
	// AtEnd is set for a time that was taken when the request ended.
	AtEnd bool
}

// A UnitSource is how a column's unit is known.
type UnitSource string

// The sources.
const (
	FromFlag   UnitSource = "flag"
	FromName   UnitSource = "name"
	FromFormat UnitSource = "format"
	Assumed    UnitSource = "assumed"
)

// A Unit is what a bare number counts.
type Unit time.Duration

var unitNames = map[Unit]struct{ symbol, plural string }{
	Unit(time.Nanosecond): {"ns", "nanoseconds"}, Unit(time.Microsecond): {"us", "microseconds"},
	Unit(time.Millisecond): {"ms", "milliseconds"}, Unit(time.Second): {"s", "seconds"},
	Unit(time.Minute): {"min", "minutes"}, Unit(time.Hour): {"h", "hours"}, Unit(day): {"d", "days"},
}

// Symbol returns the unit as --column takes it.
func (u Unit) Symbol() string { return unitNames[u].symbol }

func (u Unit) String() string { return unitNames[u].plural }

// A usage is what the rows have shown of a column.
type usage struct {
	used       bool
	bare       bool // Some value is a number that states no unit.
	fractional bool
}

// use records that a request took its value for a role from this row.
func (b *builder) use(r *row, of role) {
	c, text := r.columns[of], r.values[of]
	if text == "" {
		return
	}
	if !c.used {
		c.role = of // A date column may stand in for the time.
		c.used, b.used = true, append(b.used, c)
	}
	if of.measuresTime() && isDigit(text[len(text)-1]) && !looksLikeDate(text) {
		c.bare = true
		if !c.fractional && strings.ContainsAny(text, ".,") {
			f, err := b.numbers.parse(text, false)
			c.fractional = err == nil && f != math.Trunc(f)
		}
	}
}

// firstUsed returns nil if no request took a value for the role.
func (b *builder) firstUsed(of role) *column {
	if i := slices.IndexFunc(b.used, func(c *column) bool { return c.role == of }); i >= 0 {
		return b.used[i]
	}
	return nil
}

func (b *builder) reading(t *Trace) Reading {
	r := Reading{Format: cmp.Or(b.opts.Columns.format.name, b.syntax), Untimed: b.untimed, Doubts: b.doubts(t)}
	r.Lookups = b.lookups
	if b.usedTokens {
		r.TokenTime = b.tokenTime
	}
	for _, c := range slices.SortedStableFunc(slices.Values(b.used), func(x, y *column) int { return cmp.Compare(x.role, y.role) }) {
		used := UsedColumn{Role: roleNames[c.role], Name: c.name, AtEnd: c.atEnd}
		if c.role == endRole && c.unit == 0 {
			c.unit, c.source = b.earliest.columns[timeRole].unit, b.earliest.columns[timeRole].source
		}
		if c.bare {
			used.Unit, used.Source = c.unitOrSeconds(), cmp.Or(c.source, Assumed)
		}
		r.Columns = append(r.Columns, used)
	}
	return r
}
