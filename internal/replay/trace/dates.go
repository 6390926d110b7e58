package trace

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// A dateOrder says how to read 01/02/2024.
type dateOrder int

const (
	unknownOrder dateOrder = iota
	dayFirst
	monthFirst
)

var dateOrders = map[string]dateOrder{"dmy": dayFirst, "mdy": monthFirst}

var errDate = errors.New("want a number, or a date and time such as 2024-01-31T09:30:00Z")

// A dateStyle reads dates, and learns from them the order of day and month.
// A date without a zone is in UTC.
type dateStyle struct {
	order  dateOrder
	layout string // The last of namedLayouts that fitted.
}

// looksLikeDate tells a date from a number cheaply, so that no row pays for a failed parse.
func looksLikeDate(text string) bool { return strings.IndexByte(text, ':') > 0 }

func (s *dateStyle) parse(text string, c *column) (time.Time, error) {
	in := scanner{rest: text}
	first, width := in.number()
	separator := in.oneOf("-/.")
	second, _ := in.number()
	if width == 0 || separator == 0 || in.oneOf("-/.") != separator {
		return s.parseNamed(text)
	}
	third, yearWidth := in.number()
	clock, ok := in.clock()
	if !ok {
		return time.Time{}, errDate
	}

	year, month, mday := first, second, third
	if width != 4 {
		if year, month, mday = third, first, second; yearWidth == 2 {
			year += 2000
		}
		switch s.resolveOrder(c, first, second, separator) {
		case dayFirst:
			month, mday = second, first
		case unknownOrder:
			return time.Time{}, ambiguousError(fmt.Sprintf("may have the day or the month first; say which with --column %q or %q",
				"time="+c.name+":dmy", "time="+c.name+":mdy"))
		case monthFirst:
		}
	}
	date := time.Date(year, time.Month(month), mday, 0, 0, 0, 0, time.UTC)
	if month < 1 || month > 12 || date.Day() != mday {
		return time.Time{}, errors.New("no such date; write all dates one way, such as 2024-01-31")
	}
	return date.Add(clock), nil
}

// resolveOrder returns the order of a date that starts with these two numbers.
func (s *dateStyle) resolveOrder(c *column, first, second int, separator byte) dateOrder {
	switch {
	case c.order != unknownOrder:
		return c.order
	case s.order != unknownOrder:
	case first > 12, separator == '.' && second <= 12:
		s.order = dayFirst
	case second > 12:
		s.order = monthFirst
	}
	return s.order
}

// namedLayouts spell out the month. None has a zone's name other than GMT or
// UTC, since time.Parse takes those that it does not know for UTC.
var namedLayouts = []string{
	"2/Jan/2006:15:04:05 -0700", "2/Jan/2006:15:04:05",
	"Mon, 2 Jan 2006 15:04:05 GMT", "Mon, 2 Jan 2006 15:04:05 -0700",
	"Mon Jan _2 15:04:05 2006", "Mon Jan _2 15:04:05 UTC 2006",
	"2 Jan 2006 15:04:05", "2 January 2006 15:04:05", "2-Jan-2006 15:04:05", "2-Jan-06 15:04:05",
	"Jan 2, 2006 15:04:05", "January 2, 2006 15:04:05", "Jan 2, 2006 @ 15:04:05",
	"Jan 2, 2006 3:04:05 PM", "January 2, 2006 3:04:05 PM",
}

func (s *dateStyle) parseNamed(text string) (time.Time, error) {
	if t, err := time.Parse(s.layout, text); err == nil {
		return t, nil
	}
	for _, s.layout = range namedLayouts {
		if t, err := time.Parse(s.layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errDate
}

// A scanner takes a date apart. It knows more forms than a list of layouts
// could, and is several times as fast as time.Parse.
type scanner struct{ rest string }

func (s *scanner) number() (n, width int) {
	for ; width < len(s.rest) && isDigit(s.rest[width]); width++ {
		if width < 9 {
			n = n*10 + int(s.rest[width]-'0')
		}
	}
	s.rest = s.rest[width:]
	return n, width
}

// oneOf takes the next byte if it is in the set, and otherwise returns zero.
func (s *scanner) oneOf(set string) byte {
	if s.rest == "" || strings.IndexByte(set, s.rest[0]) < 0 {
		return 0
	}
	c := s.rest[0]
	s.rest = s.rest[1:]
	return c
}

// word takes w, in either case, and the space around it.
func (s *scanner) word(w string) bool {
	rest := trim(s.rest)
	if len(rest) < len(w) || !strings.EqualFold(rest[:len(w)], w) {
		return false
	}
	s.rest = trim(rest[len(w):])
	return true
}

// clock takes all that follows the date, and returns the time since midnight in UTC.
func (s *scanner) clock() (d time.Duration, ok bool) {
	s.rest = strings.TrimLeft(s.rest, "Tt_, ")
	hour, width := s.number()
	if width == 0 || s.oneOf(":") == 0 {
		return 0, false
	}
	minute, width := s.number()
	var second, nanos int
	if width == 2 && s.oneOf(":") != 0 {
		second, width = s.number()
		if s.oneOf(".,") != 0 {
			var digits int
			for nanos, digits = s.number(); digits < 9; digits++ {
				nanos *= 10
			}
		}
	}
	if width != 2 || hour > 23 || minute > 59 || second > 60 {
		return 0, false
	}
	if s.word("AM") {
		hour %= 12
	} else if s.word("PM") {
		hour = hour%12 + 12
	}
	minute -= s.zone()
	return time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanos), s.rest == ""
}

// zone takes a time zone, if there is one, and returns its minutes east of UTC.
func (s *scanner) zone() int {
	_ = s.word("Z") || s.word("UTC") || s.word("GMT")
	s.rest = trim(s.rest)
	sign := s.oneOf("+-")
	if sign == 0 {
		return 0
	}
	hours, width := s.number()
	minutes := 0
	if width == 4 {
		hours, minutes = hours/100, hours%100
	} else if s.oneOf(":") != 0 {
		minutes, _ = s.number()
	}
	s.rest = strings.TrimLeft(s.rest, " ABCDEFGHIJKLMNOPQRSTUVWXYZ") // Go adds the zone's name.
	if sign == '-' {
		return -hours*60 - minutes
	}
	return hours*60 + minutes
}
