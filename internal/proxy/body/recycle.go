package body

import (
	"math/bits"
	"sync"
)

// Buffers are pooled, since allocating and clearing one for a long prompt costs more
// than forwarding it. There are eight size classes to each doubling, so a buffer is
// at most an eighth larger than the budget counts.
const (
	stepBits    = 3
	minRecycled = 1 << 9
	maxRecycled = 1 << 22
)

var recycled [23 << stepBits]sync.Pool // Of *buffer, by class.

type buffer struct {
	bytes []byte
	pool  *sync.Pool // Nil if it is left to the collector.
}

func newBuffer(size int) *buffer {
	if size > maxRecycled {
		return &buffer{bytes: make([]byte, size)}
	}
	size = max(size, minRecycled)
	shift := bits.Len(uint(size-1)) - 1 - stepBits
	steps := (size-1)>>shift + 1 // From 9 to 16.
	pool := &recycled[shift<<stepBits+steps]
	if b, ok := pool.Get().(*buffer); ok {
		return b
	}
	return &buffer{make([]byte, steps<<shift), pool}
}

// recycle must be the last use of b and of its bytes. b may be nil.
func (b *buffer) recycle() {
	if b != nil && b.pool != nil {
		b.pool.Put(b)
	}
}
