// Package reload keeps a program in step with files that may change under it.
package reload

import (
	"context"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"
)

// interval is how often files are looked at. Polling, unlike inotify, follows
// the symlink swap of a ConfigMap or Secret and works on network file systems.
const interval = 200 * time.Millisecond

// patience is the most looks for which a change waits to settle.
const patience = 10

// A Watcher calls a function again whenever one of its files has changed.
type Watcher struct {
	paths  []string
	load   func() error
	loaded []os.FileInfo
}

// Load calls load once, and returns a watcher that will call it after changes.
// When load fails it must leave what it loaded before in place.
func Load(load func() error, paths ...string) (*Watcher, error) {
	w := &Watcher{paths: paths, load: load}
	w.loaded = w.stat()
	return w, load()
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context, log *zap.Logger) {
	log = log.With(zap.Strings("files", w.paths))
	ticks := time.Tick(interval)
	for previous, unsettled := w.loaded, 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		current := w.stat()
		// A file that changed since the last look may be half written. One that
		// never stops changing must be loaded all the same.
		switch {
		case same(current, w.loaded):
		case !same(current, previous) && unsettled < patience:
			unsettled++
		default:
			w.loaded, unsettled = current, 0
			if err := w.load(); err != nil {
				log.Error("cannot reload; the last good version stays in use", zap.Error(err))
			} else {
				log.Info("reloaded")
			}
		}
		previous = current
	}
}

// stat gives nil for a file that cannot be seen; load will say why.
func (w *Watcher) stat() []os.FileInfo {
	infos := make([]os.FileInfo, len(w.paths))
	for i, path := range w.paths {
		infos[i], _ = os.Stat(path)
	}
	return infos
}

func same(a, b []os.FileInfo) bool {
	return slices.EqualFunc(a, b, func(a, b os.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}
