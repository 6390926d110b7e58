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

// A client reads a body from its connection, with a limit on each pause.
type client struct {
	body        io.Reader
	control     *http.ResponseController
	stall       time.Duration
	multiplexed bool
	reads       sync.WaitGroup

	mu      sync.Mutex
	reading bool
	closed  bool // The connection may since be serving another request.
	err     error
}

func (c *client) Read(p []byte) (int, error) {
	if err := c.begin(); err != nil {
		return 0, err
	}
	n, err := c.body.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = ErrStalled
	}
	c.end(err)
	return n, err
}

func (c *client) begin() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return http.ErrBodyReadAfterClose
	case c.err != nil:
		return c.err
	case c.stall > 0:
		_ = c.control.SetReadDeadline(time.Now().Add(c.stall))
	}
	c.reading = true
	c.reads.Add(1)
	return nil
}

func (c *client) end(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.reads.Done()
	if c.reading = false; c.closed {
		return // close interrupted the read, so the error is not the client's.
	}
	c.err = err
	// After a stall the deadline stays, or the server would wait for the rest.
	if c.stall > 0 && !errors.Is(err, ErrStalled) {
		_ = c.control.SetReadDeadline(time.Time{})
	}
}

func (c *client) ended() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Is(c.err, io.EOF)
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
	more = !c.closed && !c.reading && c.err == nil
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
