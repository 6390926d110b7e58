package policy

import "fmt"

// A Reason explains a Decision.
type Reason struct {
	Activity    Activity
	Basis       Basis   // Empty when idle.
	Rate        float64 // Requests per second over the whole window.
	CapacityRPS float64
	Need        int // The replicas that Rate calls for, before any bound.
}

// Activity says why a model is awake, or that it is not.
type Activity string

// The activities, from the most telling to the least.
const (
	Holding   Activity = "requests are held"
	Serving   Activity = "requests are in flight"
	Waking    Activity = "a wake is under way"
	Recent    Activity = "it was used within idleTimeout"
	Inherited Activity = "it was found running"
	Idle      Activity = "no request within idleTimeout"
)

// Basis says what set the size of a model that is awake.
type Basis string

// The bases of a size.
const (
	ByRate        Basis = "rate"
	ByMinimum     Basis = "minReplicasOnWake"
	ByMaximum     Basis = "maxReplicas"
	ByInheritance Basis = "the size it was found at"
)

func (r Reason) String() string {
	if r.Activity == Idle {
		return string(Idle)
	}
	need := fmt.Sprintf("%.2f req/s at %g each needs %d", r.Rate, r.CapacityRPS, r.Need)
	switch r.Basis {
	case ByRate:
		return need
	case ByMaximum:
		return need + ", capped by " + string(r.Basis)
	default:
		return fmt.Sprintf("%s, kept at %s", r.Activity, r.Basis)
	}
}
