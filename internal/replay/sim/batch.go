package sim

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file has batch work, whose waits are no part of a replay's outcome.

// arriveBatch returns the request for the dispatcher.
func (v *service) arriveBatch() dispatch.Request {
	v.meter.EnterBatch(v.clock())
	if v.now >= v.From {
		v.tally.Batch++
	}
	return dispatch.Request{Tenant: model.BatchClass, Batch: true, Arrived: v.clock()}
}

// cutBatch ends that which keeps a pod from another model.
func (v *service) cutBatch(notice model.Notice) {
	if !notice.Yields {
		return
	}
	for _, r := range slices.Clone(v.batch) {
		if slices.Contains(notice.DrainingPods, r.pod.addr) {
			v.countGivenUp(r.arrived)
			v.finish(r)
		}
	}
}

func (v *service) countGivenUp(arrived time.Duration) {
	if arrived >= v.From {
		v.tally.BatchGivenUp++
	}
}
