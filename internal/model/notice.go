package model

import (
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
	// Note says who has the pool, in words fit for the model's clients.
	Note string
	// Parked is set from when its server is asleep until it serves again. UnparkTime is
	// how long that last took to wake, or zero.
	Parked     bool
	UnparkTime time.Duration
}

// Equal reports whether two notices say the same.
func (n Notice) Equal(o Notice) bool {
	return n.Draining == o.Draining && n.Note == o.Note && n.Parked == o.Parked && n.UnparkTime == o.UnparkTime &&
		slices.Equal(n.DrainingVariants, o.DrainingVariants) && slices.Equal(n.DrainingPods, o.DrainingPods)
}

// A PodLoad is what one pod has to do.
type PodLoad struct {
	Open int
	// Draining confirms a notice: no new request is sent to the pod.
	Draining bool
}

// Drained reports whether the pod has no request, and will get none.
func (l PodLoad) Drained() bool { return l.Draining && l.Open == 0 }
