package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rouse-scaler/rouse/internal/window"
)

// MaxNameLength bounds a model's name, in bytes.
const MaxNameLength = 512

// maxDuration keeps sums of durations far from overflow.
const maxDuration = 10 * 365 * 24 * time.Hour

// ParseDuration reads Go's form, such as "1m30s", or a bare number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		if _, bare := strconv.ParseFloat(text, 64); bare == nil {
			d, err = time.ParseDuration(text + "s")
		}
	}
	switch {
	case err != nil || d > maxDuration:
		return 0, errors.New("want a duration such as 90s or 1m30s, or a number of seconds")
	case d < 0:
		return 0, errors.New("must not be negative")
	}
	return d, nil
}

// ParseTimeout reads a duration above zero.
func ParseTimeout(text string) (time.Duration, error) {
	d, err := ParseDuration(text)
	if err == nil && d == 0 {
		return 0, errors.New("must be above zero")
	}
	return d, err
}

// ParseWindow reads the length of a sliding window.
func ParseWindow(text string) (time.Duration, error) {
	d, err := ParseDuration(text)
	if err == nil && d < window.MinLength {
		return 0, fmt.Errorf("must be at least %v", window.MinLength)
	}
	return d, err
}

// ParseCount reads a whole number above zero.
func ParseCount(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		return 0, errors.New("want a whole number of 1 or more")
	}
	return int(n), nil
}

// ParsePositive reads a finite number above zero.
func ParsePositive(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !(f > 0) || math.IsInf(f, 0) {
		return 0, errors.New("want a number above zero, such as 2 or 0.5")
	}
	return f, nil
}

func parseAmount(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	const most = 1e100 // So that sums of them stay finite.
	if inRange := f >= 0 && f <= most; err != nil || !inRange {
		return 0, errors.New("want a number of zero or more")
	}
	return f, nil
}

// ParseList splits text at its commas, and drops blank items.
func ParseList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// ParseName checks a name that clients send for a model.
func ParseName(text string) (string, error) {
	switch {
	case text == "":
		return "", errors.New("must not be empty")
	case len(text) > MaxNameLength:
		return "", fmt.Errorf("must be at most %d bytes long", MaxNameLength)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "", errors.New("must hold printable characters only")
	}
	return text, nil
}

func parseNames(text string) ([]string, error) {
	var names []string
	for _, name := range ParseList(text) {
		if _, err := ParseName(name); err != nil {
			return nil, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// parseEither returns a parser of two words, which reports whether the text is the second.
func parseEither(off, on string) func(string) (bool, error) {
	return func(text string) (bool, error) {
		if text != off && text != on {
			return false, fmt.Errorf("want %s or %s", off, on)
		}
		return text == on, nil
	}
}

// ParseLabel checks the name of a namespace or a Service.
func ParseLabel(text string) (string, error) {
	if text == "" || len(text) > 63 || strings.Trim(text, "-") != text ||
		strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return "", errors.New("want a Kubernetes name: up to 63 lower-case letters, digits and dashes")
	}
	return text, nil
}

func parsePath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("want a path that starts with / and has no spaces")
	}
	return text, nil
}

// A Size is a number of bytes.
type Size int64

var sizeUnits = []struct {
	suffix string
	bytes  Size
}{{"Gi", 1 << 30}, {"Mi", 1 << 20}, {"Ki", 1 << 10}, {"", 1}}

// ParseSize reads a number of bytes above zero, with an optional Ki, Mi or Gi.
func ParseSize(text string) (Size, error) {
	for _, unit := range sizeUnits {
		if number, ok := strings.CutSuffix(text, unit.suffix); ok {
			f, err := strconv.ParseFloat(number, 64)
			if bytes := f * float64(unit.bytes); err == nil && bytes >= 1 && bytes < 1<<50 {
				return Size(bytes), nil
			}
		}
	}
	return 0, errors.New("want a number of bytes such as 4096, 512Ki, 100Mi or 1Gi")
}

func (s Size) String() string {
	for _, unit := range sizeUnits {
		if s != 0 && s%unit.bytes == 0 {
			return fmt.Sprint(int64(s/unit.bytes)) + unit.suffix
		}
	}
	return "0"
}
