package output

import (
	"slices"
	"sync"
	"time"
)

const keptLines = 2000

// A Line is one that a replica has printed.
type Line struct {
	At            time.Time
	Replica, Text string
}

// A Log keeps the last lines of one workload's replicas. It is safe for concurrent use, and its zero value is empty.
type Log struct {
	mu    sync.Mutex
	lines []Line
	count int // Of all that have been added.
	grown chan struct{}
}

// Add adds a line.
func (l *Log) Add(replica, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, Line{time.Now(), replica, text})
	l.lines = l.lines[max(len(l.lines)-keptLines, 0):]
	l.count++
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

// After returns the lines that are kept beyond the first n, and the n for the next call. grown is
// closed once there are more. An n that is too high is from an earlier log, and stands for zero.
func (l *Log) After(n int) (lines []Line, next int, grown <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	if n < 0 || n > l.count {
		n = 0
	}
	wanted := min(l.count-n, len(l.lines))
	return slices.Clone(l.lines[len(l.lines)-wanted:]), l.count, l.grown
}

// Of returns the text of one replica's lines since a time.
func (l *Log) Of(replica string, since time.Time) (texts []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		if line.Replica == replica && !line.At.Before(since) {
			texts = append(texts, line.Text)
		}
	}
	return texts
}
