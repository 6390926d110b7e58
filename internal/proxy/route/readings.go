package route

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file works out every path that a server or a proxy might take a request for.

func hasOneReading(p string) bool {
	odd := func(c rune) bool { return endsPath(c) || c == '%' || c == '#' || c == '?' || c == ';' || c == '\\' }
	return !strings.ContainsFunc(p, odd) && !strings.Contains(p, "//") && !strings.Contains(p, "/.")
}

// endsPath is true of what may end a C string, or be trimmed. In Python, a
// pattern that ends in $ also matches before a line break.
func endsPath(c rune) bool { return unicode.IsControl(c) || unicode.IsSpace(c) }

var (
	escape     = regexp.MustCompile(`%[0-9a-f]{2}`)
	parameters = regexp.MustCompile(`;[^/]*`)
	authority  = regexp.MustCompile(`^//[^/]*/`)
)

// rewrites are what servers and proxies do to a path before they match it.
var rewrites = []func(string) string{
	path.Clean,
	func(p string) string { return strings.ToLower(escape.ReplaceAllStringFunc(p, unescapePath)) },
	func(p string) string { return cutAt(p, strings.IndexByte(p, '#')) },
	func(p string) string { return cutAt(p, strings.IndexByte(p, '?')) },
	func(p string) string { return cutAt(p, strings.IndexFunc(p, endsPath)) },
	func(p string) string { return parameters.ReplaceAllString(p, "") },
	func(p string) string { return authority.ReplaceAllString(p, "/") },
	func(p string) string { return strings.ReplaceAll(p, `\`, "/") },
}

func cutAt(p string, i int) string {
	if i < 0 {
		return p
	}
	return p[:i]
}

// The limits on the readings of one path, far above those of any honest one.
const (
	maxReadings     = 64
	maxReadingBytes = 128 << 10
)

// readings returns all that any chain of rewrites can make of a path, unless
// that is too much to work out.
func readings(p, prefix string) (all []string, complete bool) {
	all, size := []string{p}, len(p)
	add := func(p string) {
		if !slices.Contains(all, p) {
			all, size = append(all, p), size+len(p)
		}
	}
	for i := 0; i < len(all); i++ { //nolint:intrange // It grows.
		if len(all) > maxReadings || size > maxReadingBytes {
			return all, false
		}
		add(strings.TrimPrefix(all[i], prefix))
		if !hasOneReading(all[i]) {
			for _, rewrite := range rewrites {
				add(rewrite(all[i]))
			}
		}
	}
	return all, true
}

// everyReading reports whether all the readings of a path could be worked out, and pass a test.
func everyReading(p, prefix string, passes func(string) bool) bool {
	if prefix == "" && hasOneReading(p) {
		return passes(p)
	}
	all, complete := readings(p, prefix)
	return complete && !slices.ContainsFunc(all, func(p string) bool { return !passes(p) })
}
