package body

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// discardTimeout is how long the rest of a refused upload is waited for.
const discardTimeout = 5 * time.Second

// A client reads a body from its connection, at no less than the least rate.
type client struct {
	body        io.Reader
	control     *http.ResponseController
	limits      Limits
	multiplexed bool
	reads       sync.WaitGroup

	mu sync.Mutex
	// credit is how long the next read may take. Waiting uses it up, and each
	// byte restores some, up to the longest pause.
	credit      time.Duration
	began       time.Time // Of the read that is under way.
	reading     bool
	closed      bool // The connection may since be serving another request.
	err         error
	interrupted bool // The error is not the connection's.
	size        int64
	endedAt     time.Time
}

func (c *client) Read(p []byte) (int, error) {
	if err := c.begin(); err != nil {
		return 0, err
	}
	n, err := c.body.Read(p)
	return n, c.end(n, err)
}

func (c *client) begin() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return http.ErrBodyReadAfterClose
	case c.err != nil:
		return c.err
	case c.limits.Stall > 0:
		c.began = time.Now()
		_ = c.control.SetReadDeadline(c.began.Add(c.credit))
	}
	c.reading = true
	c.reads.Add(1)
	return nil
}

func (c *client) end(n int, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.reads.Done()
	switch c.reading = false; {
	case c.closed: // close interrupted the read, so the error is not the client's.
		return err
	case c.err != nil: // So did interrupt.
		return c.err
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = ErrStalled // The deadline stays, or the server would wait for the rest.
	case c.limits.Stall > 0:
		c.credit = min(c.credit-time.Since(c.began)+time.Duration(n)*time.Second/time.Duration(c.limits.LeastRate), c.limits.Stall)
		_ = c.control.SetReadDeadline(time.Time{})
	}
	c.size += int64(n)
	if errors.Is(err, io.EOF) {
		c.endedAt = time.Now()
	}
	c.err = err
	return err
}

func (c *client) allowPauses() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limits.Stall = 0
}

func (c *client) interrupt(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.err != nil {
		return
	}
	if c.err, c.interrupted = err, true; c.reading {
		_ = c.control.SetReadDeadline(time.Now())
	}
}

func (c *client) ended() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Is(c.err, io.EOF)
}

// progress returns the bytes that have been read, and when the last of all came.
func (c *client) progress() (size int64, endedAt time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size, c.endedAt
}

// awaitIdle waits up to 50 ms for a read to finish, and reports whether none is under way.
func (c *client) awaitIdle() bool {
	for range 50 {
		c.mu.Lock()
		reading := c.reading
		c.mu.Unlock()
		if !reading {
			return true
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

func (c *client) setDiscardDeadline() { _ = c.control.SetReadDeadline(time.Now().Add(discardTimeout)) }

func (c *client) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(c.err, io.EOF) {
		return nil
	}
	return c.err
}

// close stops all reading. It reports whether more of the body could be read.
func (c *client) close() (more bool) {
	c.mu.Lock()
	more = !c.closed && !c.reading && (c.err == nil || c.interrupted)
	if !c.closed && c.reading {
		_ = c.control.SetReadDeadline(time.Now())
	}
	c.closed = true
	c.mu.Unlock()
	c.reads.Wait()
	return more
}

func (c *client) discard() {
	if c.close() {
		c.setDiscardDeadline()
		_, _ = io.Copy(io.Discard, c.body)
	}
}
