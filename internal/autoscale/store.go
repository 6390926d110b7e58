package autoscale

import (
	"context"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
)

// A Store elects the scaler that decides, and shares its decisions.
type Store interface {
	// Run passes each stored record to seen, in order, and an empty one if there is none.
	// It calls elected on becoming the leader, and returns when ctx ends.
	Run(ctx context.Context, seen func(decision.Record), elected func())
	Leading() bool
	// Save fails if the stored record is no longer the one that r replaces.
	Save(ctx context.Context, r decision.Record) (decision.Record, error)
	// Err says why the store cannot be reached, or is nil.
	Err() error
}

// Alone is the store of a process that has no cluster or nothing to elect a leader for.
type Alone struct{}

// Run starts from an empty record.
func (Alone) Run(_ context.Context, seen func(decision.Record), _ func()) { seen(decision.Record{}) }

// Leading is always true.
func (Alone) Leading() bool { return true }

// Save has nowhere to write.
func (Alone) Save(_ context.Context, r decision.Record) (decision.Record, error) { return r, nil }

// Err is always nil.
func (Alone) Err() error { return nil }
