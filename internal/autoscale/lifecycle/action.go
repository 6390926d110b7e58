package lifecycle

import "github.com/rouse-scaler/rouse/internal/catalog"

// A Kind is a kind of action. Each is harmless to repeat, so a new leader needs to know nothing of the last one's.
type Kind int

// The kinds of action.
const (
	None    Kind = iota
	Raise        // Give the workload at least To replicas.
	Mark         // Have Pods be the first that it removes, and Unmark no longer.
	Lower        // Take it down to To, which removes Pods. Unless From is zero, only if it still has From.
	Recount      // Read its replicas, to compare them with From.
	Ask          // Find whether Servers are parked.
	Park         // Put Servers to sleep.
	Unpark       // Wake them.
)

// CallsServers reports whether an action of this kind goes to the model servers.
func (k Kind) CallsServers() bool { return k == Ask || k == Park || k == Unpark }

// An Action is one thing to do to a workload.
type Action struct {
	Kind     Kind
	From, To int
	Pods     []string
	Unmark   []string
	Servers  []catalog.Pod

	serversID string
}

// A Result is what came of an action.
type Result struct {
	Err error
	// Lowered is set if Lower changed the replicas.
	Lowered bool
	// Replicas is the answer to Recount.
	Replicas int
	// Servers is the outcome of a call to them. It is Unasked if the call was cancelled.
	Servers ServerState
}
