package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
	"github.com/rouse-scaler/rouse/internal/proxy/usage"
)

var (
	errClientGone = errors.New("the client takes no more of the answer")
	errUnread     = fmt.Errorf("%w: it has stopped reading", errClientGone)
)

// A stream holds a buffer while it waits for the next token, so it has a small
// one, and borrows a large one only for as long as it fills them.
type (
	smallBuffer [1 << 10]byte
	largeBuffer [32 << 10]byte
)

var (
	smallBuffers = sync.Pool{New: func() any { return new(smallBuffer) }}
	largeBuffers = sync.Pool{New: func() any { return new(largeBuffer) }}
)

// relay passes on the body and the trailers of an answer.
func (x *exchange) relay(resp upstream.Response) error {
	out := outlet{w: x.w, multiplexed: x.r.ProtoMajor > 1, flush: resp.ContentLength < 0 || resp.Streamed()}
	var source io.Reader = resp.Body
	if x.hidesUsage {
		source = usage.Hide(source, &x.usage)
	}
	if out.flush && !resp.Begun {
		if err := out.send(nil, true, time.Now()); err != nil {
			return err
		}
	}
	small := smallBuffers.Get().(*smallBuffer)
	defer smallBuffers.Put(small)
	var err error
	for flowing := resp.ContentLength > int64(len(small)); err == nil; flowing = !flowing {
		if flowing {
			large := largeBuffers.Get().(*largeBuffer)
			err = x.copy(&out, source, large[:], true)
			largeBuffers.Put(large)
		} else {
			err = x.copy(&out, source, small[:], false)
		}
	}
	if x.midLine = out.midLine; !errors.Is(err, io.EOF) {
		return err
	}

	if len(resp.Trailer) > 0 {
		_ = out.send(nil, true, time.Now()) // Only a chunked answer can have trailers.
	}
	for name, values := range resp.Trailer {
		x.w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

// An outlet writes to the client, for as long as that reads.
type outlet struct {
	w           http.ResponseWriter
	multiplexed bool
	flush       bool
	flushed     bool
	midLine     bool
	patience    patience
	deadline    time.Time // As last set.
}

// copy returns nil when the other size of buffer would be better: a large one
// if the reads are flowing, which is to say that they would fill a small one.
func (x *exchange) copy(to *outlet, from io.Reader, buffer []byte, flowing bool) error {
	for {
		n, err := from.Read(buffer)
		now := time.Now()
		// The end of the answer flushes by itself, with the end of its chunks. But if
		// that were its first flush, net/http would give a stream a Content-Length.
		flush := to.flush && (!to.flushed || !errors.Is(err, io.EOF))
		x.timing.observed.Writing(true)
		unsent := to.send(buffer[:n], flush, now)
		x.timing.observed.Writing(false)
		if !x.hidesUsage {
			x.usage.Feed(buffer[:n]) // Afterwards, so that no chunk waits for it.
		}
		x.sawBytes(n, now)
		if unsent != nil {
			return unsent
		}
		if err != nil || flowing != (n >= len(smallBuffer{})) {
			return err
		}
	}
}

func (o *outlet) send(p []byte, flush bool, now time.Time) error {
	control := http.NewResponseController(o.w)
	// Over HTTP/1 a deadline troubles only a write, so it can stay in between.
	deadline := o.patience.deadline(now, len(p))
	if o.multiplexed || deadline.Sub(o.deadline) > time.Second {
		o.deadline = deadline
		_ = control.SetWriteDeadline(deadline)
	}
	var err error
	if len(p) > 0 {
		_, err = o.w.Write(p)
		o.midLine = p[len(p)-1] != '\n'
	}
	if err == nil && flush {
		err, o.flushed = control.Flush(), true
	}
	if o.multiplexed {
		_ = control.SetWriteDeadline(time.Time{})
	}
	switch {
	case err == nil:
		return nil
	case time.Now().Before(o.deadline): // HTTP/2 gives the same error for a deadline as for a reset.
		return errClientGone
	default:
		return errUnread
	}
}
