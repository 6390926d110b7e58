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
	StatusChanged(o *Workload)
}

// A Catalog may be read from any goroutine, and written from one at a time.
type Catalog struct {
	log       *zap.Logger
	observers []Observer
	table     atomic.Pointer[Table]
}

// New returns a catalog whose table is empty and not yet loaded.
func New(log *zap.Logger, observers ...Observer) *Catalog {
	c := &Catalog{log: log, observers: observers}
	c.table.Store(&Table{replaced: make(chan struct{})})
	return c
}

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

// SetStatus updates one object's pods, at a cost that does not grow with the
// size of the catalog.
func (c *Catalog) SetStatus(ref model.Ref, w Status) {
	object := c.Table().Workload(ref)
	if object == nil {
		return
	}
	object.status.Store(&w)
	if object.Live() {
		for _, o := range c.observers {
			o.StatusChanged(object)
		}
	}
}

// logChanges logs each piece of news once, not at every rebuild of the table.
func (c *Catalog) logChanges(old, next *Table) {
	for _, o := range next.all {
		name := zap.Stringer("object", o.Ref)
		before := old.Workload(o.Ref)
		if before == nil {
			c.log.Info("model added", name, zap.String("model", o.Settings.Model))
			before = &Workload{}
		}
		if err := o.Problem(); err != nil && (before.Problem() == nil || before.Problem().Error() != err.Error()) {
			c.log.Error("model cannot be scaled", name, zap.Error(err))
		}
		for _, warning := range o.Warnings {
			if !slices.Contains(before.Warnings, warning) {
				c.log.Warn(warning, name)
			}
		}
	}
	for _, o := range old.all {
		if next.Workload(o.Ref) == nil {
			c.log.Info("model removed", zap.Stringer("object", o.Ref))
		}
	}
}
