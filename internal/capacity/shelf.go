package capacity

import (
	"maps"
	"sync"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Shelf keeps the best estimate of each workload. It is safe for concurrent use, and its zero value is empty.
type Shelf struct {
	mu      sync.RWMutex
	items   map[model.Ref]shelved
	version uint64
}

type shelved struct {
	Estimate
	version uint64
}

// Put reports whether the estimate has taken the place of the last.
func (s *Shelf) Put(ref model.Ref, e Estimate) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.items[ref].Estimate; old == e || old.Supersedes(e) {
		return false
	}
	if s.items == nil {
		s.items = map[model.Ref]shelved{}
	}
	s.version++
	s.items[ref] = shelved{e, s.version}
	return true
}

// Get returns the zero value for a workload of which nothing is known.
func (s *Shelf) Get(ref model.Ref) Estimate {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.items[ref].Estimate
}

// Since returns those that were put after a version, and the version that the shelf is at. The first is zero.
func (s *Shelf) Since(version uint64) (changed map[model.Ref]Estimate, now uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if version == s.version {
		return nil, version
	}
	changed = map[model.Ref]Estimate{}
	for ref, item := range s.items {
		if item.version > version {
			changed[ref] = item.Estimate
		}
	}
	return changed, s.version
}

// Retain forgets the workloads that no longer exist.
func (s *Shelf) Retain(exists func(model.Ref) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.items, func(ref model.Ref, _ shelved) bool { return !exists(ref) })
}
