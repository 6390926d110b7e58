package rig

import (
	"context"
	"fmt"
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

// Sizes reads on to the present, and returns every size so far.
func (h *History) Sizes() []int {
	for len(h.changes) > 0 {
		h.read = append(h.read, <-h.changes)
	}
	sizes := make([]int, len(h.read))
	for i, change := range h.read {
		sizes[i] = change.Replicas
	}
	return sizes
}
