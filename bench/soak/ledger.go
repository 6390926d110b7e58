package main

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/rouse-scaler/rouse/bench/internal/proc"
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

// report prints what was sent and the verdicts, and returns the first faults.
// Every request must have ended.
func (l *ledger) report() error {
	fmt.Printf("\n%-26s %8s %14s\n", "requests", "sent", "reached a pod")
	for _, s := range shapes {
		l.printCount(string(s), func(r *record) bool { return r.shape == s })
	}
	l.printCount("large", func(r *record) bool { return r.large })
	l.printCount("chunked", func(r *record) bool { return r.chunked })
	l.printCount("streaming", func(r *record) bool { return r.events > 0 })
	l.printCount("known to have been held", func(r *record) bool { return r.held })
	l.printCount("got heartbeats", func(r *record) bool { return r.beaten })
	for _, d := range append([]departure{stays}, departures...) {
		l.printCount(string(d), func(r *record) bool { return r.departure == d })
	}
	fmt.Println()

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kind := range []breach{lost, repeated, altered, orphaned} {
		proc.Verdict(l.faults[kind] == 0, "%s (%d faults)", kind, l.faults[kind])
	}
	return errors.Join(l.examples...)
}

func (l *ledger) printCount(label string, matches func(*record) bool) {
	sent, ran := 0, 0
	for i := range l.records {
		if r := l.records[i].Load(); matches(r) {
			sent++
			ran += int(min(r.runs.Load(), 1))
		}
	}
	fmt.Printf("  %-24s %8d %14d\n", label, sent, ran)
}
