package model

import "sync"

// Changes tells one reader which models have changed since it last looked.
// Writers never block, and repeats of one model are merged.
type Changes struct {
	ready chan struct{}

	mu    sync.Mutex
	keys  []Key
	added map[Key]bool
}

// NewChanges returns an empty set of changes.
func NewChanges() *Changes { return &Changes{ready: make(chan struct{}, 1), added: map[Key]bool{}} }

// Add notes that a model has changed.
func (c *Changes) Add(key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.added[key] {
		c.added[key], c.keys = true, append(c.keys, key)
	}
	select {
	case c.ready <- struct{}{}:
	default:
	}
}

// Ready receives a value after an Add.
func (c *Changes) Ready() <-chan struct{} { return c.ready }

// Take returns the changed models in the order of their first change, and forgets them.
func (c *Changes) Take() []Key {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys := c.keys
	c.keys = nil
	clear(c.added)
	return keys
}
