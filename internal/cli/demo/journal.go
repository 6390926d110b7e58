package demo

import (
	"fmt"
	"io"
	"time"
)

// A journal is the view for a pipe: one line for each change.
type journal struct {
	out    io.Writer
	opened time.Time
	last   Frame
	sizes  map[string]string // What was last said of each model's replicas.
}

func newJournal(out io.Writer) *journal { return &journal{out: out, sizes: map[string]string{}} }

func (j *journal) Open(intro string) {
	j.opened = time.Now()
	_, _ = fmt.Fprintln(j.out, intro)
}

func (j *journal) Show(f Frame) {
	if f.Caption != j.last.Caption {
		j.printf("%s", f.Caption)
	}
	for _, r := range f.Rows {
		// The rate and the reason change all the time, so they only come along.
		size := fmt.Sprintf("%-6s  wanted %d, ready %d, loading %d", r.State, r.Wanted, r.Ready, r.Loading)
		if size != j.sizes[r.Model] {
			j.sizes[r.Model] = size
			j.printf("     %-8s %s: %s", r.Model, size, r.Reason)
		}
	}
	if f.Requests.Failed > j.last.Requests.Failed {
		j.printf("A request failed: %v", f.Requests.LastFailure)
	}
	j.last = f
}

func (j *journal) Close() { j.printf("%v", j.last.Requests) }

func (j *journal) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(j.out, "%5.1fs  %s\n", time.Since(j.opened).Seconds(), fmt.Sprintf(format, args...))
}
