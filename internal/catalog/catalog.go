// Package catalog knows which models exist and where their pods are. A source,
// kube or file, writes to it; everything else reads immutable snapshots.
package catalog

import (
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/model"
)

// An Observer follows the catalog. Its methods are called on the source's
// goroutine, and must not block.
type Observer interface {
	// TableChanged is called before readers can see t.
	TableChanged(t *Table)
	// StatusChanged is called when the pods of a live workload have changed.
	StatusChanged(w *Workload)
}

// A Catalog may be read from any goroutine, and written from one at a time.
type Catalog struct {
	log       *zap.Logger
	observers []Observer
	table     atomic.Pointer[Table]
}

// New returns a catalog whose table is empty and not yet loaded.
func New(log *zap.Logger) *Catalog {
	c := &Catalog{log: log}
	c.table.Store(&Table{replaced: make(chan struct{})})
	return c
}

// Subscribe adds an observer. It must be called before the source starts.
func (c *Catalog) Subscribe(o Observer) { c.observers = append(c.observers, o) }

// Table returns the current snapshot, without a lock.
func (c *Catalog) Table() *Table { return c.table.Load() }

// Replace sets the whole content.
func (c *Catalog) Replace(content Content) {
	old := c.Table()
	next := newTable(content, old, time.Now())
	c.logChanges(old, next)
	for _, o := range c.observers {
		o.TableChanged(next)
	}
	c.table.Store(next)
	close(old.replaced)
}

// SetStatus updates one workload's pods, at a cost that does not grow with the
// size of the catalog.
func (c *Catalog) SetStatus(ref model.Ref, status Status) {
	w := c.Table().Workload(ref)
	if w == nil {
		return
	}
	w.status.Store(&status)
	if w.Live() {
		for _, o := range c.observers {
			o.StatusChanged(w)
		}
	}
}

// logChanges logs each change once, not at every rebuild of the table.
func (c *Catalog) logChanges(old, next *Table) {
	for _, w := range next.all {
		name := zap.Stringer("object", w.Ref)
		before := old.Workload(w.Ref)
		if before == nil {
			c.log.Info("model added", name, zap.String("model", w.Settings.Model))
			before = &Workload{}
		}
		if err := w.Problem(); err != nil && (before.Problem() == nil || before.Problem().Error() != err.Error()) {
			if w.Scalable() {
				c.log.Error("model runs on its last good settings", name, zap.Error(err))
			} else {
				c.log.Error("model cannot be scaled", name, zap.Error(err))
			}
		}
		for _, warning := range w.Warnings {
			if !slices.Contains(before.Warnings, warning) {
				c.log.Warn(warning, name)
			}
		}
	}
	for _, w := range old.all {
		if next.Workload(w.Ref) == nil {
			c.log.Info("model removed", zap.Stringer("object", w.Ref))
		}
	}
}
