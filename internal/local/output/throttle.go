package output

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A server may print a burst as it loads. Beyond these, its lines are counted
// and not shown, so that it cannot drown the others.
const (
	linesPerSecond = 200
	burstLines     = 5000
)

// A Throttle shows one server's lines, as far as they do not come too fast.
type Throttle struct {
	show    func(string)
	limiter *rate.Limiter

	mu      sync.Mutex
	skipped int
	noted   time.Time
}

// NewThrottle returns one that must be flushed after its last line.
func NewThrottle(show func(string)) *Throttle {
	return &Throttle{show: show, limiter: rate.NewLimiter(linesPerSecond, burstLines)}
}

// Add shows a line, or counts it.
func (t *Throttle) Add(line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.limiter.Allow() {
		t.skipped++
		return
	}
	if time.Since(t.noted) >= time.Second {
		t.noteSkipped()
	}
	t.show(line)
}

// Flush says how many lines have not been shown.
func (t *Throttle) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.noteSkipped()
}

func (t *Throttle) noteSkipped() {
	if t.skipped > 0 {
		t.show(fmt.Sprintf("(%d lines are not shown, as they came too fast)", t.skipped))
		t.skipped = 0
		t.noted = time.Now()
	}
}
