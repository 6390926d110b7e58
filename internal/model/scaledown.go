package model

import "time"

// ScaleDown says how far --direct-scale-down may lower a workload. The zero value
// leaves all of that to KEDA.
type ScaleDown struct {
	// ToZero lets Rouse take all the pods away at once.
	ToZero bool
	// Some is how it can take only some of them.
	Some Removal
	// ByHPA is set if the HPA would put back the pods that another removes, as one
	// with no behavior does. Rouse then drains and marks them, and lets it remove them.
	ByHPA bool
	// Stabilization is how long the need must have been low, as for the HPA.
	Stabilization time.Duration
}

// A Removal is a way to have particular pods removed.
type Removal int

// The removals.
const (
	NoRemoval Removal = iota
	ByCost            // A Deployment removes the pods with the lowest deletion cost.
	ByOrdinal         // A StatefulSet removes its highest ordinals.
	ByName            // Rouse runs the replicas itself, and stops the very ones that it names.
)

// RemovesSome reports whether Rouse itself lowers the replicas to a number above zero.
func (d ScaleDown) RemovesSome() bool { return d.Some != NoRemoval && !d.ByHPA }
