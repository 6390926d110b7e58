package rig

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// A History is every size that a Deployment has had since Watch. It is read
// forwards, by one goroutine.
type History struct {
	name    string
	changes <-chan cluster.ReplicaChange
	read    []cluster.ReplicaChange // never empty
}

// Watch records a model's replicas until ctx ends.
func (in *Install) Watch(ctx context.Context, model string) (*History, error) {
	changes, err := in.rig.WatchReplicas(ctx, in.Namespace, model)
	if err != nil {
		return nil, err
	}
	return &History{name: model, changes: changes, read: []cluster.ReplicaChange{<-changes}}, nil
}

// Await reads on until the size is n, unless the last one read is, and returns
// when it became so.
func (h *History) Await(n int) (time.Time, error) {
	timeout := time.After(Patience)
	for {
		if last := h.read[len(h.read)-1]; last.Replicas == n {
			return last.At, nil
		}
		select {
		case change, ok := <-h.changes:
			if ok {
				h.read = append(h.read, change)
				continue
			}
		case <-timeout:
		}
		return time.Time{}, fmt.Errorf("%s did not reach %d replicas; it had %v", h.name, n, h.Sizes())
	}
}

// Changes reads on to the present, and returns the first size and every change.
func (h *History) Changes() []cluster.ReplicaChange {
	for len(h.changes) > 0 {
		h.read = append(h.read, <-h.changes)
	}
	return slices.Clone(h.read)
}

// Sizes is Changes without the times.
func (h *History) Sizes() []int {
	var sizes []int
	for _, change := range h.Changes() {
		sizes = append(sizes, change.Replicas)
	}
	return sizes
}
