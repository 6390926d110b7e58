// Package body buffers as much of a request's body as is needed, within a memory
// budget, so that the body can be searched and then sent more than once.
package body

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// maxRetained is the largest body that stays in memory after Open's reader has read
// it, for a retry if the connection was dead. With a larger body, a dead connection
// fails the write before the end.
const maxRetained = 256 << 10

// A Body is a request body. The readers that Open returns may be used on
// another goroutine, but its methods must be called from one.
type Body struct {
	budget   *Budget
	src      io.Reader
	client   *client // Nil if src is not a connection.
	declared int64   // Negative if unknown.
	complete bool    // All of it has been read into buf.
	size     int64
	spent    atomic.Bool // Part of it is no longer in memory, so Open cannot replay it.

	mu       sync.Mutex // Guards the fields below, since a reader may call Drop.
	buf      []byte
	backing  *buffer // Holds buf. Nil if a reader may still use buf, so that it is not recycled.
	streamed []byte  // The bytes after buf that were streamed to a pod.
	reserved int64
}

// New takes over r's body. The caller must call Close before its handler returns.
func (b *Budget) New(w http.ResponseWriter, r *http.Request) *Body {
	c := &client{body: r.Body, control: http.NewResponseController(w), stall: b.Stall, multiplexed: r.ProtoMajor > 1}
	return &Body{budget: b, src: c, client: c, declared: r.ContentLength, complete: r.ContentLength == 0}
}

// Derive returns a body within the same budget, for a decoded form of b.
func (b *Body) Derive(src io.Reader) *Body { return &Body{budget: b.budget, src: src, declared: -1} }

// AllowPauses lifts the limit on stalls, for a bidirectional stream.
func (b *Body) AllowPauses() { b.client.stall = 0 }

// Complete reports whether the whole body has been read into memory.
func (b *Body) Complete() bool { return b.complete }

// Arrived reports whether the client has sent all of the body.
func (b *Body) Arrived() bool { return b.complete || b.client.ended() }

// Small reports whether the body is known to be cheap to keep in memory.
func (b *Body) Small() bool { return b.declared >= 0 && b.declared <= min(smallBody, b.budget.Limit()) }

// Oversized reports whether the body is declared too large to keep in memory.
func (b *Body) Oversized() bool { return b.declared > b.budget.Limit() }

// Reserved returns the memory that the body takes.
func (b *Body) Reserved() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reserved
}

// Peek returns the start of the body: n bytes or more, unless it is shorter.
func (b *Body) Peek(n int) ([]byte, error) {
	for !b.complete && len(b.buf) < n {
		if err := b.fill(); err != nil {
			return nil, err
		}
	}
	return b.buf, nil
}

// All reads the rest of the body, and returns the whole.
func (b *Body) All() ([]byte, error) {
	if b.streamed != nil { // An earlier attempt streamed these bytes, so read them again.
		b.src, b.streamed = io.MultiReader(bytes.NewReader(b.streamed), b.src), nil
	}
	// A body that is bound to fail should do so before it is uploaded.
	switch own := b.reserved; {
	case b.complete:
	case b.Oversized():
		return nil, ErrTooLarge
	case b.declared > own && !b.budget.fits(b.budget.Used(), own, b.declared-own, b.declared):
		return nil, ErrNoRoom
	}
	for !b.complete {
		if err := b.fill(); err != nil {
			return nil, err
		}
	}
	if spare := cap(b.buf) - len(b.buf); spare > max(len(b.buf)/8, 4<<10) {
		return b.buf, b.Replace(bytes.Clone(b.buf))
	}
	return b.buf, nil
}

// fill reads once.
func (b *Body) fill() error {
	dst := b.buf[len(b.buf):cap(b.buf)]
	if len(dst) == 0 && int64(len(b.buf)) < b.budget.Limit() {
		if err := b.grow(); err != nil {
			return err
		}
		dst = b.buf[len(b.buf):cap(b.buf)]
	}
	full := len(dst) == 0
	if full {
		dst = make([]byte, 1) // The buffer is at its limit, so anything but EOF is too much.
	}
	n, err := b.src.Read(dst)
	if full && n > 0 {
		b.src = io.MultiReader(bytes.NewReader(dst), b.src) // Keep the byte: the body may still be streamed.
		return ErrTooLarge
	}
	b.buf = b.buf[:len(b.buf)+n]
	b.size = int64(len(b.buf))
	if b.complete = errors.Is(err, io.EOF) || b.size == b.declared; b.complete {
		return nil
	}
	return err
}

// grow enlarges the buffer in proportion to the bytes received. Reserving the
// declared length would let a client exhaust the budget without sending anything.
func (b *Body) grow() error {
	size := max(2*b.reserved, 4<<10)
	if b.declared >= 0 {
		size = min(max(8*b.reserved, smallBody), b.declared)
	}
	size = min(size, b.budget.Limit())
	if err := b.resize(size); err != nil {
		return err
	}
	next := newBuffer(int(size))
	b.buf = append(next.bytes[:0:size], b.buf...)
	b.backing.recycle()
	b.backing = next
	return nil
}

func (b *Body) resize(size int64) error {
	if more := size - b.reserved; more <= 0 {
		b.budget.used.Add(more)
	} else if !b.budget.reserve(b.reserved, more, max(size, b.declared)) {
		return ErrNoRoom
	}
	b.reserved = size
	return nil
}

// Replace makes data the content of a complete body.
func (b *Body) Replace(data []byte) error {
	if err := b.resize(int64(len(data))); err != nil {
		return err
	}
	b.buf, b.size, b.backing = data, int64(len(data)), nil
	return nil
}

// Whole returns the body if it is complete, for use until Drop.
func (b *Body) Whole() (data []byte, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf, b.complete
}

// Open returns a reader of the whole body, and its length; -1 if that is unknown.
func (b *Body) Open() (io.ReadCloser, int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backing = nil
	switch start := bytes.NewReader(b.buf); {
	case !b.complete:
		return upload{io.MultiReader(start, bytes.NewReader(b.streamed), readerFunc(b.stream)), b}, b.declared
	case b.size > maxRetained:
		// MultiReader lets go of start when it has been read.
		return io.NopCloser(io.MultiReader(start, readerFunc(b.dropAtEOF))), b.size
	default:
		return io.NopCloser(start), b.size
	}
}

// An upload is a body that is passed on as it arrives.
type upload struct {
	io.Reader
	body *Body
}

// Close interrupts a read that waits for the client, as when a pod ends a gRPC call
// first. It does nothing over HTTP/1, where that would also break the connection
// that carries the response.
func (u upload) Close() error {
	// If the pod refused the call without starting it, the call can be retried as long
	// as the body is intact. So wait briefly for a read to finish.
	if c := u.body.client; c.multiplexed && (u.body.Spent() || !c.awaitIdle()) {
		u.body.spent.Store(true)
		c.close()
	}
	return nil
}

// stream reads the rest of the body from the client. Over HTTP/2 it keeps the first
// bytes for a retry, since a pod that is shutting down may refuse the request.
func (b *Body) stream(p []byte) (int, error) {
	n, err := b.src.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client.multiplexed && !b.Spent() && len(b.streamed)+n <= smallBody {
		b.streamed = append(b.streamed, p[:n]...)
	} else {
		b.spent.Store(true)
	}
	return n, err
}

func (b *Body) dropAtEOF([]byte) (int, error) {
	b.Drop()
	return 0, io.EOF
}

// Reopen is Open for a request that is to be sent again.
func (b *Body) Reopen() (io.ReadCloser, error) {
	if b.Spent() {
		return nil, errors.New("the body has been sent, and is no longer at hand")
	}
	r, _ := b.Open()
	return r, nil
}

// Spent reports whether Open can no longer give the whole body.
func (b *Body) Spent() bool { return b.spent.Load() }

// Err returns the error with which the client's upload broke off, if it did.
func (b *Body) Err() error { return b.client.failure() }

// Drop gives the body's memory back to the budget.
func (b *Body) Drop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.Store(true)
	b.budget.used.Add(-b.reserved)
	b.backing.recycle()
	b.buf, b.backing, b.streamed, b.reserved = nil, nil, nil, 0
}

// Discard reads and drops what the client is still sending, for up to
// discardTimeout. Many clients do not read a response until their upload has
// finished.
func (b *Body) Discard() {
	b.Drop()
	if !b.complete {
		b.client.discard()
	}
}

// Close frees the body, and ends any read that a reader is waiting in.
func (b *Body) Close() {
	b.Drop()
	if b.client != nil && b.client.close() && !b.complete {
		b.client.setDiscardDeadline() // The server goes on to read some of the rest.
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
