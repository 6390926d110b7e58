package terminal

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const (
	feedBytes = 1 << 20
	// feedLinger is how long Close waits for a reader that may never read.
	feedLinger = 2 * time.Second
)

// A Feed merges a log with the output of other programs. It never blocks: while
// its reader is behind it drops lines, the other programs' first, and says how many.
type Feed struct {
	filled chan struct{}
	done   chan struct{}

	mu      sync.Mutex
	pending []byte
	dropped int
	closed  bool
}

// NewFeed returns a feed that must be closed.
func NewFeed(out io.Writer) *Feed {
	f := &Feed{filled: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(f.done)
		for range f.filled {
			_, _ = out.Write(f.take()) // There is nowhere to report a failure.
		}
	}()
	return f
}

// Write adds whole lines of the log.
func (f *Feed) Write(lines []byte) (int, error) {
	f.add(lines, feedBytes)
	return len(lines), nil
}

// Quote adds a line of another program's, escaped and under its name.
func (f *Feed) Quote(name, line string) {
	f.add([]byte(Escape("["+name+"] "+strings.ReplaceAll(line, "\t", "  "))+"\n"), feedBytes/2)
}

func (f *Feed) add(text []byte, limit int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.closed:
		return
	case len(f.pending)+len(text) > limit:
		f.dropped++
	default:
		f.pending = append(f.pending, text...)
	}
	select {
	case f.filled <- struct{}{}:
	default:
	}
}

func (f *Feed) take() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	text := f.pending
	if f.dropped > 0 {
		text = fmt.Appendf(text, "rouse: %d lines were dropped, as this output is read too slowly\n", f.dropped)
	}
	f.pending, f.dropped = nil, 0
	return text
}

// Close writes what is pending.
func (f *Feed) Close() {
	f.mu.Lock()
	f.closed = true
	close(f.filled)
	f.mu.Unlock()
	select {
	case <-f.done:
	case <-time.After(feedLinger):
	}
}
