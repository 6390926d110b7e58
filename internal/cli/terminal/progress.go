package terminal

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

// NewBar returns a bar that draws on out, if that is a terminal.
func NewBar(out Output) *Bar {
	if out.Size == nil {
		return &Bar{w: io.Discard}
	}
	return &Bar{w: out, next: time.Now().Add(barDelay)}
}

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

// Close erases the bar. Later calls of Show draw nothing.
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
	return &progressReader{r: r, bar: b, size: size}
}

type progressReader struct {
	r          io.Reader
	bar        *Bar
	read, size int64
}

func (w *progressReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	w.read += int64(n)
	w.bar.Show("Reading", float64(w.read)/float64(w.size))
	return n, err
}
