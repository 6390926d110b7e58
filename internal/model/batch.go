package model

import "time"

// BatchClass names the class of tenants whose requests are batch work, in the key file and in logs.
const BatchClass = "batch"

// InteractiveClass is that of all others.
const InteractiveClass = "interactive"

// BatchDemand is a model's batch work. It wants one replica, however much of it there is.
type BatchDemand struct {
	InFlight, Held int
	LastActive     time.Time
	// Waking is set while some is held, and no pod is ready.
	Waking bool
}

// Open returns the requests that are held or in flight.
func (b BatchDemand) Open() int { return b.InFlight + b.Held }

func (b BatchDemand) plus(o BatchDemand) BatchDemand {
	return BatchDemand{
		InFlight:   b.InFlight + o.InFlight,
		Held:       b.Held + o.Held,
		LastActive: latest(b.LastActive, o.LastActive),
		Waking:     b.Waking || o.Waking,
	}
}
