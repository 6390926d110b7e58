package trace

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// An ambiguousError is the error of a value with two readings. Another row may yet
// show which is meant.
type ambiguousError string

func (a ambiguousError) Error() string { return string(a) }

var errNumber = errors.New("want a number")

// trim strips the padding from a value, visible or not.
func trim(text string) string {
	if n := len(text); n == 0 || text[0] > ' ' && text[0] <= '~' && text[n-1] > ' ' && text[n-1] <= '~' {
		return text
	}
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
}

// absent reports whether text is one of the ways to write that there is no value.
func absent(text string) bool {
	if text != "" && isDigit(text[0]) {
		return false
	}
	switch strings.ToLower(text) {
	case "", "-", "na", "n/a", "#n/a", "nan", "null", "none":
		return true
	}
	return false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// A numberStyle reads numbers, and learns from them how their file writes decimals.
type numberStyle struct {
	decimal byte // A point or a comma, or zero until a value shows which.
	// pointMayGroup is set where the file hints at a locale that writes 1.234
	// for a thousand and more.
	pointMayGroup bool
}

var (
	groupedByCommas = regexp.MustCompile(`^-?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$`)
	groupedByPoints = regexp.MustCompile(`^-?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$`)
	groupedBySpaces = regexp.MustCompile(`^-?\d{1,3}([\p{Zs}'’]\d{3})+([.,]\d*)?$`)
	groupSpace      = regexp.MustCompile(`[\p{Zs}'’]`)
)

// parse reads a finite number. If it is known to be whole, 1,234 has one reading.
func (s *numberStyle) parse(text string, whole bool) (float64, error) {
	mark := strings.LastIndexAny(text, ".,")
	if mark < 0 || text[mark] == '.' && !mayGroup(text, mark) {
		if f, err := parseFloat(text); err == nil {
			if mark >= 0 && s.decimal == 0 {
				s.decimal = '.'
			}
			return f, nil
		}
	}
	return s.parseLocal(text, mark, whole)
}

// mayGroup reports whether a number's last mark stands where it could separate thousands.
func mayGroup(text string, mark int) bool {
	return len(text)-mark == 4 && 1 <= mark && mark <= 3 && text[0] != '0' && isDigit(text[mark+2])
}

func (s *numberStyle) parseLocal(text string, mark int, whole bool) (float64, error) {
	var decimal byte
	switch {
	case mark >= 0 && mayGroup(text, mark):
		digits := text[:mark] + text[mark+1:]
		switch {
		case whole, s.decimal != 0 && s.decimal != text[mark]:
			return parseFloat(digits)
		case s.decimal == 0 && (text[mark] == ',' || s.pointMayGroup):
			return 0, ambiguousError(fmt.Sprintf("may be %s or %s.%s; write the column without thousands separators, or with other than three decimals",
				digits, text[:mark], text[mark+1:]))
		}
		return parseFloat(text[:mark] + "." + text[mark+1:])
	case mark >= 0 && strings.Trim(text[:mark], "-0123456789") == "":
		decimal = text[mark]
	case groupedByCommas.MatchString(text):
		text, decimal = strings.ReplaceAll(text, ",", ""), '.'
	case groupedByPoints.MatchString(text):
		text, decimal = strings.ReplaceAll(text, ".", ""), ','
	case groupedBySpaces.MatchString(text):
		text = groupSpace.ReplaceAllString(text, "")
	default:
		return 0, errNumber
	}
	f, err := parseFloat(strings.Replace(text, ",", ".", 1))
	if err == nil && s.decimal == 0 {
		s.decimal = decimal
	}
	return f, err
}

func parseFloat(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, errNumber
	}
	return f, nil
}

var clockDuration = regexp.MustCompile(`^(\d+):(\d\d):(\d\d(?:[.,]\d+)?)$`)

// nginxTries separates the times of the servers that nginx tried for one request.
var nginxTries = regexp.MustCompile(`, | : `)

// parseTries is parseDuration for nginx, which may list a time for each server that it tried.
func (s *numberStyle) parseTries(text string, unit time.Duration) (nanoseconds float64, err error) {
	tries := nginxTries.Split(text, -1)
	if len(tries) == 1 {
		return s.parseDuration(text, unit)
	}
	for _, try := range tries {
		seconds, err := parseFloat(try)
		if err != nil && try != "-" {
			return 0, err
		}
		nanoseconds += seconds * float64(unit)
	}
	return nanoseconds, nil
}

// parseDuration reads a number of units, or a value that states its own: 850ms or 0:00:12.5.
func (s *numberStyle) parseDuration(text string, unit time.Duration) (nanoseconds float64, err error) {
	f, err := s.parse(text, false)
	if !errors.Is(err, errNumber) {
		return f * float64(unit), err
	}
	if parts := clockDuration.FindStringSubmatch(text); parts != nil {
		text = parts[1] + "h" + parts[2] + "m" + strings.Replace(parts[3], ",", ".", 1) + "s"
	}
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		return 0, errors.New("want a number, or a duration such as 850ms")
	}
	return float64(d), nil
}
