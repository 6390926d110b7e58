package body

import (
	"errors"
	"sync/atomic"
	"time"
)

// The ways in which reading a body fails, besides the connection's own.
var (
	ErrTooLarge = errors.New("the request body is too large")
	ErrNoRoom   = errors.New("no memory is left for request bodies")
	ErrStalled  = errors.New("the request body stopped arriving")
)

// smallBody is the size up to which a body may use the whole budget. Larger ones
// leave an eighth free, so that a flood of uploads cannot shut out chat.
const smallBody = 64 << 10

// A Budget bounds the memory of all request bodies together.
type Budget struct {
	MaxBody int64         // For one body.
	Total   int64         // For all.
	Stall   time.Duration // The longest pause in a body.

	used atomic.Int64
}

// Used returns the bytes that bodies take at present.
func (b *Budget) Used() int64 { return b.used.Load() }

// Limit returns the size of the largest body that can be kept in memory.
func (b *Budget) Limit() int64 { return min(b.MaxBody, b.Total) }

// fits reports whether a body may reserve more bytes. It already holds own of the
// used bytes, and will grow to size.
func (b *Budget) fits(used, own, more, size int64) bool {
	limit := b.Total
	if size > smallBody && used > own {
		limit -= b.Total / 8
	}
	return used+more <= limit
}

func (b *Budget) reserve(own, more, size int64) bool {
	for {
		used := b.used.Load()
		if !b.fits(used, own, more, size) {
			return false
		}
		if b.used.CompareAndSwap(used, used+more) {
			return true
		}
	}
}
