package scaler

import (
	"sync"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Edges wakes the streams of a model whose demand has changed. The zero value
// is ready to use.
type Edges struct {
	// Also are told of every edge. They must not block.
	Also []func(model.Key)

	mu      sync.Mutex
	waiting map[model.Key]chan struct{}
}

// Notify never blocks.
func (e *Edges) Notify(key model.Key) {
	for _, tell := range e.Also {
		tell(key)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if ch, ok := e.waiting[key]; ok {
		close(ch)
		delete(e.waiting, key)
	}
}

// TableChanged is for catalog.Observer. Streams follow the table themselves.
func (*Edges) TableChanged(*catalog.Table) {}

// StatusChanged makes an edge of a change to pods that may shift demand to
// another variant, or free room in a pool.
func (e *Edges) StatusChanged(o *catalog.Workload) {
	if o.Settings.NeedsPodCounts() || o.Group != nil {
		e.Notify(o.Root().Key())
	}
}

// next returns a channel that the next Notify closes. Take it before reading
// the demand, so that no edge falls in between.
func (e *Edges) next(key model.Key) <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.waiting == nil {
		e.waiting = map[model.Key]chan struct{}{}
	}
	if e.waiting[key] == nil {
		e.waiting[key] = make(chan struct{})
	}
	return e.waiting[key]
}

func (e *Edges) prune(t *catalog.Table) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	before := len(e.waiting)
	for key, ch := range e.waiting {
		if t.Model(key) == nil {
			close(ch)
			delete(e.waiting, key)
		}
	}
	return before - len(e.waiting)
}
