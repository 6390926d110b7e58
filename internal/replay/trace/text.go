package trace

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"
)

// This file reads the plain lines that proxies write by default.

// A lineFormat is one proxy's. The first group of its pattern is the time, and any second is the duration.
type lineFormat struct {
	name           string
	pattern        *regexp.Regexp
	time, duration column
}

const (
	bracketedTime = `\[(\d[^\]]+:[^\]]+)\] `
	requestLine   = `"[A-Z]+ \S+ HTTP/[\d.]+"`
	quotedField   = `"(?:[^"\\]|\\.)*"`
	// combined is the line of nginx, to which others add. It ends with the referrer and the user agent.
	combined = bracketedTime + requestLine + ` \S+ \S+ ` + quotedField + ` ` + quotedField
)

// lineFormats are tried in order. Each column has the name that its proxy's manual gives it.
var lineFormats = []lineFormat{
	{
		name:     "Traefik",
		pattern:  regexp.MustCompile(combined + ` \d+ .* (\d+)ms$`),
		time:     column{name: "timestamp"},
		duration: column{name: "request_duration_in_ms", unit: time.Millisecond},
	},
	{
		name:     "ingress-nginx",
		pattern:  regexp.MustCompile(combined + ` \d+ (\d+\.\d{3}) \[`),
		time:     column{name: "time_local", atEnd: true},
		duration: column{name: "request_time", unit: time.Second},
	},
	{
		name:    nginx,
		pattern: regexp.MustCompile(combined),
		time:    column{name: "time_local", atEnd: true},
	},
	{
		name: "Envoy",
		// Istio has further fields between the flags and the counts of bytes.
		pattern:  regexp.MustCompile(bracketedTime + requestLine + ` \d+ \S+ (?:.*?" )??\d+ \d+ (\d+) (?:\d+|-) "`),
		time:     column{name: "START_TIME"},
		duration: column{name: "DURATION", unit: time.Millisecond},
	},
	{
		name:     "HAProxy",
		pattern:  regexp.MustCompile(bracketedTime + `\S+ \S+ (?:-?\d+/){4}(\d+) `),
		time:     column{name: "request_date"},
		duration: column{name: "Ta", unit: time.Millisecond},
	},
}

// textRequest tells a request from a proxy's own messages, and from what was not HTTP.
var textRequest = regexp.MustCompile(`^[^{"]*` + bracketedTime + `[^"]*"(?P<method>[A-Z]+) (?P<target>\S+) HTTP/`)

// firstTextRequest returns "" unless the head is that of a log in plain text.
func firstTextRequest(head string) string {
	for line := range strings.Lines(head) {
		if line = trim(line); textRequest.MatchString(line) {
			return line
		}
	}
	return ""
}

func lineFormatOf(line string) (*lineFormat, error) {
	for _, f := range lineFormats {
		if f.pattern.MatchString(line) {
			f.duration.role, f.duration.source = durationRole, FromFormat
			return &f, nil
		}
	}
	return nil, errors.New("this is an access log in plain text, but not as Envoy, HAProxy, nginx or Traefik " +
		"write one by default; have the proxy log JSON, with each request's time and duration")
}

func readText(text *bufio.Reader, first string, b *builder) error {
	f, err := lineFormatOf(first)
	if err != nil {
		return err
	}
	if b.opts.Columns.named != [roleCount]column{} {
		return errors.New("--column has no effect, as a log in plain text does not name its columns")
	}
	b.syntax = f.name
	b.plainText = true
	for number, last := 1, false; !last; number++ {
		line, err := text.ReadString('\n')
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return err
		}
		if err := f.read(trim(line), number, b); err != nil && !last { // The last may still be being written.
			return err
		}
	}
	return nil
}

func (f *lineFormat) read(line string, number int, b *builder) error {
	request := textRequest.FindStringSubmatch(line)
	if request == nil {
		return nil
	}
	if b.leavesOut(request[textRequest.SubexpIndex("method")], request[textRequest.SubexpIndex("target")]) {
		return nil
	}
	fields := f.pattern.FindStringSubmatch(line)
	if fields == nil {
		return errorAt(number, "this is not a line of %s, as the first request was", f.name)
	}
	r := row{line: number}
	r.columns[timeRole], r.values[timeRole] = &f.time, fields[1]
	if len(fields) > 2 {
		r.columns[durationRole], r.values[durationRole] = &f.duration, fields[2]
	}
	return b.add(&r)
}
