package demo

import (
	"fmt"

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
  curl -i %s -d '{"model":"%[2]s","messages":[{"role":"user","content":"Count."}]}'
`, scalerAdminAddr, spare, chatURL)
}

func (t RequestCounts) String() string {
	return fmt.Sprintf("Requests: %d answered, %d failed", t.Answered, t.Failed)
}
