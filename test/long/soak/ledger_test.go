//go:build long

package soak

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A breach is a kind of fault. Its text is the promise that it breaks.
type breach string

const (
	lost     breach = "every client that stayed got its one right answer"
	repeated breach = "no request ran twice"
	altered  breach = "every request reached its model's pod as it was sent"
	orphaned breach = "every client that left had its run cancelled"
)

// maxExamples is how many faults of each kind are described.
const maxExamples = 10

// A ledger holds a record for each request, by its id, and the faults found.
type ledger struct {
	records []atomic.Pointer[record]

	mu       sync.Mutex
	faults   map[breach]int
	examples []error
}

func newLedger(requests int) *ledger {
	return &ledger{records: make([]atomic.Pointer[record], requests), faults: map[breach]int{}}
}

// find returns nil for an id that was not sent.
func (l *ledger) find(id string) *record {
	i, err := strconv.Atoi(id)
	if err != nil || i < 0 || i >= len(l.records) {
		return nil
	}
	return l.records[i].Load()
}

func (l *ledger) fault(kind breach, rec *record, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.faults[kind]++; l.faults[kind] <= maxExamples {
		l.examples = append(l.examples, fmt.Errorf("request %+v: %w", rec.plan, err))
	}
}

// check logs what was sent, and fails the test for each kind of fault. Every request must have ended.
func (l *ledger) check(t *testing.T) {
	for _, s := range shapes {
		l.logCount(t, string(s), func(r *record) bool { return r.shape == s })
	}
	l.logCount(t, "large", func(r *record) bool { return r.large })
	l.logCount(t, "chunked", func(r *record) bool { return r.chunked })
	l.logCount(t, "streaming", func(r *record) bool { return r.events > 0 })
	l.logCount(t, "known to have been held", func(r *record) bool { return r.held })
	l.logCount(t, "got heartbeats", func(r *record) bool { return r.beaten })
	for _, d := range append([]departure{stays}, departures...) {
		l.logCount(t, string(d), func(r *record) bool { return r.departure == d })
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kind := range []breach{lost, repeated, altered, orphaned} {
		assert.Zero(t, l.faults[kind], kind)
	}
	assert.NoError(t, errors.Join(l.examples...))
}

func (l *ledger) logCount(t *testing.T, label string, matches func(*record) bool) {
	var sent, ran int
	for i := range l.records {
		if r := l.records[i].Load(); matches(r) {
			sent++
			ran += int(min(r.runs.Load(), 1))
		}
	}
	t.Logf("%-24s %8d sent, %8d reached a pod", label, sent, ran)
}
