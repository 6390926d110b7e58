// Package batching simulates how a model server slows under load. Like vLLM and llama-server,
// an Engine works in steps, each of which gives every running request one token. It reads no
// clock, so the replay and the simulated server both run it.
package batching

import (
	"slices"
	"time"
)

// promptBudget is the most prompt tokens that one step reads.
const promptBudget = 8192

// A Sequence is one request. T is what the caller keeps with it.
type Sequence[T any] struct {
	Value T
	// Input and Output are in tokens. Cached is the part of Input that need not be read.
	Input, Cached, Output int

	unread   int
	produced int
	cold     bool
}

// An Engine is one replica's.
type Engine[T any] struct {
	Shape
	// Cold is how many of its first prompts are read coldSlowdown times as slowly.
	Cold int

	waiting, running []*Sequence[T]
	memory           int // The tokens that the running ones will come to.
}

const coldSlowdown = 3

// Add queues a request. Each has at least one token in and out.
func (e *Engine[T]) Add(s *Sequence[T]) {
	s.Output = max(s.Output, 1)
	s.unread = max(s.Input-s.Cached, 1)
	e.waiting = append(e.waiting, s)
}

// Remove takes out a request that has not ended.
func (e *Engine[T]) Remove(s *Sequence[T]) {
	if i := slices.Index(e.running, s); i >= 0 {
		e.running = slices.Delete(e.running, i, i+1)
		e.memory -= s.Input + s.Output
	} else if i := slices.Index(e.waiting, s); i >= 0 {
		e.waiting = slices.Delete(e.waiting, i, i+1)
	}
}

// Running and Waiting count its requests.
func (e *Engine[T]) Running() int { return len(e.running) }

// Waiting counts those that it has no room for yet.
func (e *Engine[T]) Waiting() int { return len(e.waiting) }

// A Stretch is some steps in which no request begins or ends, but at the last.
type Stretch struct {
	Steps int // Zero if the engine has nothing to do.
	Time  time.Duration
}

// Plan admits what has room, and returns the steps to take next: one, or as many as fit within a time.
// When their time has passed, Finish must be called.
func (e *Engine[T]) Plan(within time.Duration) Stretch {
	e.admit()
	if len(e.running) == 0 {
		return Stretch{}
	}
	var read, weighted, decoding, context int
	steps := int(^uint(0) >> 1)
	for _, s := range e.running {
		if s.unread == 0 {
			decoding++
			context += s.Input + s.produced
			steps = min(steps, s.Output-s.produced)
			continue
		}
		n := min(s.unread, promptBudget-read)
		s.unread -= n
		read += n
		weighted += n
		if s.cold {
			weighted += (coldSlowdown - 1) * n
		}
		steps = 1
	}
	step := e.StepTime(weighted, decoding, context)
	steps = max(min(steps, int(within/max(step, 1))), 1)
	return Stretch{steps, time.Duration(steps) * step}
}

// admit goes in order. A request that is too large for the memory runs alone.
func (e *Engine[T]) admit() {
	for len(e.waiting) > 0 && len(e.running) < e.Slots {
		s := e.waiting[0]
		need := s.Input + s.Output
		if e.Memory > 0 && e.memory+need > e.Memory && len(e.running) > 0 {
			return
		}
		e.waiting = e.waiting[1:]
		e.running = append(e.running, s)
		e.memory += need
		s.cold = e.Cold > 0
		e.Cold--
	}
}

// Finish gives each request its tokens of a stretch, and takes out those that then have all.
// got is told how many a request has had before, and how many it has now.
func (e *Engine[T]) Finish(done Stretch, got func(s *Sequence[T], before, now int)) {
	e.running = slices.DeleteFunc(e.running, func(s *Sequence[T]) bool {
		if s.unread > 0 {
			return false
		}
		before := s.produced
		s.produced += done.Steps
		got(s, before, s.produced)
		if s.produced < s.Output {
			return false
		}
		e.memory -= s.Input + s.Output
		return true
	})
}
