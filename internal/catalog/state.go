package catalog

import "github.com/rouse-scaler/rouse/internal/model/wait"

// A State sums up a model in a word.
type State string

// The states of a model.
const (
	StateAsleep      State = "asleep"
	StateParked      State = "parked"   // It keeps one replica, which has freed its GPUs.
	StateQueued      State = "queued"   // For room in its pool.
	StateDraining    State = "draining" // To give that room up.
	StateWaking      State = "waking"
	StateReady       State = "ready"
	StateUnavailable State = "unavailable"
)

// State returns that of a model with this traffic, given why its requests wait.
func (t Traffic) State(why wait.Wait) State {
	switch {
	case why.Cause == wait.Pool:
		return StateQueued
	case t.Serving:
		return StateReady
	case why.Permanent:
		return StateUnavailable
	case why.Cause != "":
		return StateWaking
	case t.Notice.Parked:
		return StateParked
	}
	return StateAsleep
}
