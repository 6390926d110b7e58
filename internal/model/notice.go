package model

import (
	"cmp"
	"slices"
	"time"
)

// A Notice tells the activators where a model's new requests must not go, and why.
type Notice struct {
	// Draining means that new requests are held even if a pod is ready, since the
	// model is giving up its room in a pool.
	Draining bool
	// DrainingVariants and DrainingPods get no new requests, while the others do.
	DrainingVariants, DrainingPods []string
	// CutPods are those of DrainingPods whose open requests must end, as they have held up
	// another model for drainTimeout.
	CutPods []string
	// SilenceLimit, unless zero, is how long a WebSocket to one of DrainingPods may have been silent.
	SilenceLimit time.Duration
	// Yields is set if another model wants the room of DrainingPods. Batch work on them must then end.
	Yields bool
	// Note says who has the pool, in words fit for the model's clients.
	Note string
	// Parked is set from when its server is asleep until it serves again. UnparkTime is
	// how long that last took to wake, or zero.
	Parked     bool
	UnparkTime time.Duration
}

// Equal reports whether two notices say the same.
func (n Notice) Equal(o Notice) bool {
	sameDrain := slices.Equal(n.DrainingPods, o.DrainingPods) &&
		slices.Equal(n.CutPods, o.CutPods) &&
		n.SilenceLimit == o.SilenceLimit &&
		n.Yields == o.Yields
	sameHold := n.Draining == o.Draining && slices.Equal(n.DrainingVariants, o.DrainingVariants)
	return sameDrain && sameHold && n.Note == o.Note && n.Parked == o.Parked && n.UnparkTime == o.UnparkTime
}

// Plus returns what two scalers' notices say together.
func (n Notice) Plus(o Notice) Notice {
	return Notice{
		Draining:         n.Draining || o.Draining,
		DrainingVariants: union(n.DrainingVariants, o.DrainingVariants),
		DrainingPods:     union(n.DrainingPods, o.DrainingPods),
		CutPods:          union(n.CutPods, o.CutPods),
		SilenceLimit:     max(n.SilenceLimit, o.SilenceLimit),
		Yields:           n.Yields || o.Yields,
		Note:             cmp.Or(n.Note, o.Note),
		Parked:           n.Parked || o.Parked,
		UnparkTime:       max(n.UnparkTime, o.UnparkTime),
	}
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// A PodLoad is what one pod has to do.
type PodLoad struct {
	Open int
	// Draining confirms a notice: no new request is sent to the pod.
	Draining bool
}

// Drained reports whether the pod has no request, and will get none.
func (l PodLoad) Drained() bool { return l.Draining && l.Open == 0 }
