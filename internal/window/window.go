// Package window counts events over a sliding span of time, without locks.
package window

import (
	"iter"
	"sync/atomic"
	"time"
)

const (
	// resolution is the number of buckets that one length is cut into.
	resolution = 60
	// slots exceeds the 61 buckets that can overlap a window, so a slot is
	// never reused while it still counts.
	slots = 64
	// A slot is one word: the lap of the ring above countBits, the count
	// below. Turning a bucket over is thus a single compare-and-swap, and no
	// event can fall between "reset" and "add".
	countBits = 32
	countMask = 1<<countBits - 1
)

// MinLength is the shortest length that New accepts. At that length the lap
// counter lasts for fourteen years.
const MinLength = 100 * time.Millisecond

// A Window counts the events of the last length of time in fixed memory.
// It forgets an event between a sixtieth and a thirtieth of the length early,
// so that a steady rate never reads high, even with some jitter in its timing.
// All methods are safe for concurrent use.
type Window struct {
	origin time.Time
	length time.Duration
	width  time.Duration
	ring   [slots]atomic.Uint64
}

// A Bucket is a group of events. It counts while Age, which errs on the old
// side, is below the window's length.
type Bucket struct {
	Age   time.Duration
	Count int
}

// New returns an empty window. It panics if length is below MinLength.
func New(length time.Duration, now time.Time) *Window {
	if length < MinLength {
		panic("window: length is below MinLength")
	}
	return &Window{origin: now, length: length, width: length / resolution}
}

// Length returns the span that w covers.
func (w *Window) Length() time.Duration { return w.length }

// Add records one event at now.
func (w *Window) Add(now time.Time) {
	n := uint64(max(now.Sub(w.origin), 0) / w.width)
	slot, lap := &w.ring[n%slots], n/slots
	for {
		old := slot.Load()
		switch {
		case old>>countBits == lap:
			slot.Add(1)
			return
		case old>>countBits > lap:
			return // The caller stalled for so long that its event has expired.
		case slot.CompareAndSwap(old, lap<<countBits|1):
			return
		}
	}
}

// Buckets yields the groups of events that count at now, in no set order. An
// event that another goroutine recorded just after now is included.
func (w *Window) Buckets(now time.Time) iter.Seq[Bucket] {
	return func(yield func(Bucket) bool) {
		elapsed := now.Sub(w.origin)
		for i := range w.ring {
			word := w.ring[i].Load()
			start := time.Duration(word>>countBits*slots+uint64(i)) * w.width
			b := Bucket{Age: max(elapsed-start, 0) + w.width, Count: int(word & countMask)}
			if b.Count > 0 && b.Age < w.length && !yield(b) {
				return
			}
		}
	}
}

// Count returns the number of events in the window that ends at now.
func (w *Window) Count(now time.Time) int {
	sum := 0
	for b := range w.Buckets(now) {
		sum += b.Count
	}
	return sum
}
