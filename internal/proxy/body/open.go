package body

import (
	"bytes"
	"errors"
	"io"
)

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
	if b.client.multiplexed && !b.Spent() && len(b.streamed)+n <= smallBody && b.account.TakeWithin(int64(n), b.account.Total()) {
		b.streamed = append(b.streamed, p[:n]...)
	} else {
		b.spent.Store(true)
	}
	if err != nil {
		b.endStreaming()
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

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
