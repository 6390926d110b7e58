package upstream

import (
	"slices"
	"sync"
	"time"
)

const (
	// margin is how long before a pod would close a connection Rouse stops using it.
	margin = 250 * time.Millisecond
	// forgetAfter is how long what was learnt of a pod outlasts its last request.
	forgetAfter = time.Minute
)

// A pool keeps the HTTP/1 connections that are between requests.
//
// A request that reaches a pod just as it closes the connection is lost, and
// looks like one that crashed it, so it cannot be sent again. Servers close at
// times of their own, and do not say when. So the pool leaves one connection to
// each pod unused and watches it. The others are used again only after a pause
// that the watched one has outlasted.
type pool struct {
	watchers sync.WaitGroup

	mu      sync.Mutex
	byAddr  map[string]*host
	sweeper *time.Timer // Runs while byAddr has entries.
	closed  bool
}

// A host is the pool's part for one pod.
type host struct {
	idle    []*conn // The last to be used is last.
	watched *conn
	kept    time.Duration // How long the one that was watched before stayed open.
	used    time.Time
}

// safeIdle returns the longest pause after which a connection may be used.
func (h *host) safeIdle(now time.Time) time.Duration {
	kept := h.kept
	if h.watched != nil {
		kept = max(kept, now.Sub(h.watched.idleSince))
	}
	return min(kept-margin, idleTimeout)
}

// take returns a connection that is fit for a request, or nil.
func (p *pool) take(addr string) *conn {
	for {
		c := p.pop(addr)
		if c == nil || c.quiet() {
			return c
		}
		c.close()
		p.distrust(addr)
	}
}

func (p *pool) pop(addr string) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.byAddr[addr]
	if h == nil || len(h.idle) == 0 {
		return nil
	}
	last, now := len(h.idle)-1, time.Now()
	c := h.idle[last]
	if now.Sub(c.idleSince) >= h.safeIdle(now) {
		return nil // The others are older still. The sweeper closes them.
	}
	h.idle = slices.Delete(h.idle, last, last+1)
	return c
}

// distrust starts afresh with a pod that has closed a connection sooner than it used to.
func (p *pool) distrust(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if h := p.byAddr[addr]; h != nil {
		h.kept = 0
	}
}

func (p *pool) put(c *conn) {
	now := time.Now()
	c.idleSince = now
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return
	}
	if len(p.byAddr) == 0 {
		p.byAddr, p.sweeper = map[string]*host{}, time.AfterFunc(time.Second, p.sweep)
	}
	h := p.byAddr[c.addr]
	if h == nil {
		h = new(host)
		p.byAddr[c.addr] = h
	}
	h.used = now
	switch safe := h.safeIdle(now); {
	case h.watched == nil && safe < idleTimeout:
		h.watched = c
		p.watchers.Go(func() { p.watch(h, c) })
	case safe <= 0 || len(h.idle) >= maxIdlePerPod:
		c.discard()
	default:
		h.idle = append(h.idle, c)
	}
}

// watch times how long the pod leaves c open.
func (p *pool) watch(h *host, c *conn) {
	_ = c.SetReadDeadline(c.idleSince.Add(idleTimeout + margin))
	_, _ = c.reader.Peek(1) // Whatever ends this also ends the connection's use.
	c.close()
	p.mu.Lock()
	defer p.mu.Unlock()
	h.watched, h.kept = nil, time.Since(c.idleSince)
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for addr, h := range p.byAddr {
		h.closeIdle(now, h.safeIdle(now))
		if now.Sub(h.used) > forgetAfter {
			delete(p.byAddr, addr)
		}
	}
	if len(p.byAddr) > 0 {
		p.sweeper.Reset(time.Second)
	}
}

func (p *pool) close() {
	defer p.watchers.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed = true; p.sweeper != nil {
		p.sweeper.Stop()
	}
	for _, h := range p.byAddr {
		if h.closeIdle(time.Now(), 0); h.watched != nil {
			h.watched.close()
		}
	}
	p.byAddr = nil
}

func (h *host) closeIdle(now time.Time, atLeast time.Duration) {
	h.idle = slices.DeleteFunc(h.idle, func(c *conn) bool {
		old := now.Sub(c.idleSince) >= atLeast
		if old {
			c.close()
		}
		return old
	})
}
