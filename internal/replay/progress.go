package replay

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const (
	// barDelay keeps a short run from flashing a bar.
	barDelay    = time.Second
	barInterval = 100 * time.Millisecond
	barWidth    = 30
	eraseLine   = "\r\x1b[K"
)

// A Bar shows the progress of a long run on a terminal.
type Bar struct {
	mu    sync.Mutex
	w     io.Writer
	next  time.Time // Nothing is drawn before this.
	drawn bool
}

// NewBar returns a bar that draws on w.
func NewBar(w io.Writer) *Bar { return &Bar{w: w, next: time.Now().Add(barDelay)} }

// Show says how much of a stage is done.
func (b *Bar) Show(stage string, share float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now := time.Now(); !now.Before(b.next) {
		b.next, b.drawn = now.Add(barInterval), true
		share = min(share, 1) // A log may grow while it is read.
		fmt.Fprintf(b.w, "%s%-9s [%-*s] %3.0f%%", eraseLine, stage, barWidth, strings.Repeat("=", int(share*barWidth)), 100*share)
	}
}

// Close erases the bar for good.
func (b *Bar) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drawn {
		fmt.Fprint(b.w, eraseLine)
	}
	b.w = io.Discard
}

// Reading returns r, showing how much of its size has been read.
func (b *Bar) Reading(r io.Reader, size int64) io.Reader {
	return &watchedReader{r: r, bar: b, size: size}
}

type watchedReader struct {
	r          io.Reader
	bar        *Bar
	read, size int64
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	w.read += int64(n)
	w.bar.Show("Reading", float64(w.read)/float64(w.size))
	return n, err
}
