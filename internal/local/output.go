package local

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	keptLines    = 20
	maxLineBytes = 1000
	// A server may print a burst as it loads. Beyond these, its lines are counted
	// and not shown, so that it cannot drown the others.
	linesPerSecond = 200
	burstLines     = 5000
)

// An output splits what a server prints into lines, shows them, and keeps the last few.
type output struct {
	name    string
	show    func(name, line string) // May be nil.
	limiter *rate.Limiter

	mu      sync.Mutex
	lines   [keptLines + 1][]byte // A ring, in which the one at count is unfinished.
	count   int
	skipped int
	noted   time.Time
}

func newOutput(name string, show func(name, line string)) *output {
	return &output{name: name, show: show, limiter: rate.NewLimiter(linesPerSecond, burstLines)}
}

func (o *output) line(n int) *[]byte { return &o.lines[n%len(o.lines)] }

// Write takes a carriage return for the end of a line too, as progress bars print nothing else.
func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for rest, now := data, time.Now(); len(rest) > 0; {
		line, end := o.line(o.count), bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			end = len(rest)
		}
		*line = append(*line, rest[:min(end, maxLineBytes-len(*line))]...)
		if end == len(rest) {
			break
		}
		o.endLine(now)
		rest = rest[end+1:]
	}
	return len(data), nil
}

func (o *output) endLine(now time.Time) {
	line := *o.line(o.count)
	if len(line) == 0 {
		return
	}
	o.count++
	*o.line(o.count) = (*o.line(o.count))[:0]
	switch {
	case o.show == nil:
	case !o.limiter.AllowN(now, 1):
		o.skipped++
	default:
		if now.Sub(o.noted) >= time.Second {
			o.noteSkipped(now)
		}
		o.show(o.name, string(line))
	}
}

func (o *output) noteSkipped(now time.Time) {
	if o.skipped > 0 {
		o.show(o.name, fmt.Sprintf("(%d lines are not shown, as they came too fast)", o.skipped))
		o.skipped, o.noted = 0, now
	}
}

// Close shows a last line that has no end.
func (o *output) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	o.endLine(now)
	o.noteSkipped(now)
	return nil
}

func (o *output) lastLines() (lines []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for n := max(o.count-keptLines, 0); n <= o.count; n++ {
		if line := *o.line(n); len(line) > 0 {
			lines = append(lines, string(line))
		}
	}
	return lines
}
