package sim

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Trial is the terms on which autoscalers are compared in one simulated
// cluster. The zero value is an ordinary replay.
type Trial struct {
	// From leaves the time before it out of the result, as a warm-up.
	From time.Duration
	// NewAutoscaler, if set, gives each workload an autoscaler in place of Rouse's.
	NewAutoscaler func(*model.Settings) Autoscaler

	// These are for a replay with an Engine. Seed chooses how its speed varies.
	Seed       uint64
	Unstreamed bool
	OnAnswer   func(Answer)
}

// An Autoscaler returns the replicas that it wants. It is asked each second,
// and when a request finds no pod.
type Autoscaler func(Sample) int

// A Sample is what an autoscaler can see.
type Sample struct {
	Now    time.Time
	Demand model.Demand
	// OpenSeconds is the total time that requests have been held or in flight.
	OpenSeconds float64
	Ready       int
}
