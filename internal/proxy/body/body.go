// Package body buffers as much of a request's body as is needed, on the request's
// memory account, so that the body can be searched and then sent more than once.
package body

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/proxy/memory"
)

// The ways in which reading a body fails, besides the connection's own and memory.ErrNoRoom.
var (
	ErrTooLarge = errors.New("the request body is too large")
	ErrStalled  = errors.New("the request body stopped arriving")
)

const (
	// StreamBuffer is the most that Rouse holds of a body that it passes on as it
	// arrives: the window of an HTTP/2 stream, or the buffers of a copy.
	StreamBuffer = 64 << 10
	// smallBody is the size up to which a body is read before it is sent, or kept
	// while it is streamed, so that it can be sent again.
	smallBody = 64 << 10
	// maxRetained is the largest body that stays in memory after Open's reader has
	// read it, for a retry if the connection was dead. With a larger body, a dead
	// connection fails the write before the end.
	maxRetained = 256 << 10
)

// Limits apply to each body.
type Limits struct {
	MaxBody int64 // In memory.
	// A body may pause for Stall, and must otherwise keep up LeastRate bytes a second.
	Stall     time.Duration
	LeastRate int
}

// A Body is a request body. The readers that Open returns may be used on
// another goroutine, but its methods must be called from one.
type Body struct {
	account  *memory.Account
	limit    int64 // The most that can be kept in memory.
	src      io.Reader
	client   *client // Nil if src is not a connection.
	declared int64   // Negative if unknown.
	complete bool    // All of it has been read into buf.
	size     int64
	spent    atomic.Bool // Part of it is no longer in memory, so Open cannot replay it.

	mu        sync.Mutex // Guards the fields below, since a reader may call Drop.
	buf       []byte
	backing   *buffer // Holds buf. Nil if a reader may still use buf, so that it is not recycled.
	streamed  []byte  // The bytes after buf that were streamed to a pod.
	reserved  int64   // For buf.
	streaming bool    // StreamBuffer is on the account.
	kept      bool    // Drop does nothing.
}

// New takes over r's body. The caller must call Close before its handler returns.
func New(w http.ResponseWriter, r *http.Request, account *memory.Account, limits Limits) *Body {
	c := &client{body: r.Body, control: http.NewResponseController(w), limits: limits, credit: limits.Stall, multiplexed: r.ProtoMajor > 1}
	return &Body{
		account: account, limit: min(limits.MaxBody, account.Total()),
		src: c, client: c, declared: r.ContentLength, complete: r.ContentLength == 0,
	}
}

// Derive returns a body on the same account, for a decoded form of b.
func (b *Body) Derive(src io.Reader) *Body {
	return &Body{account: b.account, limit: b.limit, src: src, declared: -1}
}

// Account returns the request's.
func (b *Body) Account() *memory.Account { return b.account }

// AllowPauses lifts the limits on time, for a call that may be a bidirectional stream.
func (b *Body) AllowPauses() { b.client.allowPauses() }

// Interrupt makes every read fail with err. It may be called from any goroutine.
func (b *Body) Interrupt(err error) { b.client.interrupt(err) }

// WillStream counts the buffers of a body that is not read ahead, until it has all arrived.
func (b *Body) WillStream() error {
	if b.complete {
		return nil
	}
	err := b.account.Take(StreamBuffer)
	b.streaming = err == nil
	return err
}

// endStreaming needs the mutex, unless no reader is open.
func (b *Body) endStreaming() {
	if b.streaming {
		b.streaming = false
		b.account.Release(StreamBuffer)
	}
}

// Complete reports whether the whole body has been read into memory.
func (b *Body) Complete() bool { return b.complete }

// Arrived reports whether the client has sent all of the body.
func (b *Body) Arrived() bool { return b.complete || b.client.ended() }

// Progress returns the bytes that the client has sent, and when it finished. That is zero until it has.
func (b *Body) Progress() (size int64, endedAt time.Time) { return b.client.progress() }

// Small reports whether the body is known to be cheap to keep in memory.
func (b *Body) Small() bool { return b.declared >= 0 && b.declared <= min(smallBody, b.limit) }

// Oversized reports whether the body is declared too large to keep in memory.
func (b *Body) Oversized() bool { return b.declared > b.limit }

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
		b.account.Release(int64(len(b.streamed)))
		b.src, b.streamed = io.MultiReader(bytes.NewReader(b.streamed), b.src), nil
	}
	if !b.complete && b.Oversized() {
		return nil, ErrTooLarge // Before it is uploaded.
	}
	for !b.complete {
		if err := b.fill(); err != nil {
			return nil, err
		}
	}
	b.endStreaming()
	if spare := cap(b.buf) - len(b.buf); spare > max(len(b.buf)/8, 4<<10) {
		return b.buf, b.replace(bytes.Clone(b.buf))
	}
	return b.buf, nil
}

// fill reads once.
func (b *Body) fill() error {
	dst := b.buf[len(b.buf):cap(b.buf)]
	if len(dst) == 0 && int64(len(b.buf)) < b.limit {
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

// grow doubles the buffer, so that a client takes only as much as it has sent.
// While memory is plentiful, an ordinary prompt is spared the copies.
func (b *Body) grow() error {
	size := min(max(2*b.reserved, 2<<10), b.limit)
	if b.declared >= 0 {
		size = min(size, b.declared)
	}
	if size < b.declared && b.declared <= min(1<<20, b.limit) && b.account.TakeWithin(b.declared-b.reserved, b.account.Total()/16) {
		size, b.reserved = b.declared, b.declared
	} else if err := b.resize(size); err != nil {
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
		b.account.Release(-more)
	} else if err := b.account.Take(more); err != nil {
		return err
	}
	b.reserved = size
	return nil
}

// replace makes data the content of a complete body.
func (b *Body) replace(data []byte) error {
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

// Spent reports whether Open can no longer give the whole body.
func (b *Body) Spent() bool { return b.spent.Load() }

// Err returns the error with which the client's upload broke off, if it did.
func (b *Body) Err() error { return b.client.failure() }

// Keep keeps a complete body in memory until Release, although a pod has had it.
func (b *Body) Keep() { b.setKept(true) }

// Release is Drop, for a body that may be kept.
func (b *Body) Release() {
	b.setKept(false)
	b.Drop()
}

func (b *Body) setKept(kept bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.kept = kept
}

// Drop gives the body's memory back to the account.
func (b *Body) Drop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.kept {
		return
	}
	b.spent.Store(true)
	b.account.Release(b.reserved + int64(len(b.streamed)))
	b.backing.recycle()
	b.buf, b.backing, b.streamed, b.reserved = nil, nil, nil, 0
}

// Discard reads and drops what the client is still sending, for up to
// discardTimeout. Many clients do not read a response until their upload has
// finished.
func (b *Body) Discard() {
	b.Release()
	if !b.complete {
		b.client.discard()
	}
}

// Close frees the body, and ends any read that a reader is waiting in.
func (b *Body) Close() {
	b.Release()
	if b.client != nil && b.client.close() && !b.complete {
		b.client.setDiscardDeadline() // The server goes on to read some of the rest.
	}
}
