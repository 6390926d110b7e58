package demo

import (
	"fmt"
	"io"
	"time"

	"github.com/rouse-scaler/rouse/internal/cli/terminal"
)

// A View shows a demo. Its methods are called from one goroutine, in order.
type View interface {
	Open(intro string)
	Show(Frame)
	Close()
}

// NewView returns a table that is redrawn in place if out is a terminal, and
// otherwise a line for each change.
func NewView(out terminal.Output) View {
	if out.Size == nil {
		return newLogView(out)
	}
	return newTableView(out)
}

func intro(chatURL, scalerAdminAddr, spare string) string {
	return fmt.Sprintf(`Rouse demo. Ctrl-C ends it.

Real:       the activator, the scaler, and the gRPC protocol that KEDA speaks.
Simulated:  the model servers, and KEDA and the HPA, here with no cooldown.
Page:       http://%s/

Ask for %s yourself, from another terminal:
  curl -i %s -H 'Content-Type: application/json' \
    -d '{"model":"%[2]s","messages":[{"role":"user","content":"Count."}]}'
`, scalerAdminAddr, spare, chatURL)
}

// A logView is the view for a pipe: one line for each change.
type logView struct {
	out    io.Writer
	opened time.Time
	last   Frame
	sizes  map[string]string // The last line printed for each model.
}

func newLogView(out io.Writer) *logView { return &logView{out: out, sizes: map[string]string{}} }

func (v *logView) Open(intro string) {
	v.opened = time.Now()
	_, _ = fmt.Fprintln(v.out, intro)
}

func (v *logView) Show(f Frame) {
	if f.Caption != v.last.Caption {
		v.printf("%s", f.Caption)
	}
	for _, r := range f.Rows {
		// The rate and the reason change all the time, so they do not cause a new line.
		size := fmt.Sprintf("%-6s  wanted %d, ready %d, loading %d, parked %d", r.State, r.Wanted, r.Ready, r.Loading, r.Parked)
		if size != v.sizes[r.Model] {
			v.sizes[r.Model] = size
			v.printf("     %-8s %s: %s", r.Model, size, r.Reason)
		}
	}
	if f.Requests.Failed > v.last.Requests.Failed {
		v.printf("A request failed: %v", f.Requests.LastFailure)
	}
	v.last = f
}

func (v *logView) Close() { v.printf("%v", v.last.Requests) }

func (v *logView) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(v.out, "%5.1fs  %s\n", time.Since(v.opened).Seconds(), fmt.Sprintf(format, args...))
}
