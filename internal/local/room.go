package local

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// granted reports whether a workload may start a replica as far as its pool goes. One
// that is parked has no room for a new process, which would come up awake.
func (s *Supervisor) granted(w *workload) bool {
	return w.spec.Group == nil || s.config.Allocation(w.spec.Group).Replicas != nil
}

// place finds room for one more replica, beside every process that has not yet
// gone. The pool's grant is not enough: it knows nothing of the processes of a
// model that has left the file or the pool.
func (s *Supervisor) place(spec *catalog.Workload, pools model.Pools) (devices []string, fits bool) {
	pool, pooled := pools.Find(spec.Settings.Pool)
	if !pooled {
		return nil, true
	}
	taken, loads := spec.Settings.GPUs, model.DeviceLoads{}
	for _, w := range s.workloads {
		for _, r := range w.replicas {
			was, gpus := &r.spec.Settings, r.spec.Settings.GPUs
			if len(w.replicas) == 1 && s.config.Allocation(w.spec.Group).Park.Resting() {
				gpus = w.spec.Settings.ParkedGPUs
			}
			loads.Add(r.devices, gpus)
			// A pool that is no longer there may be this one, under its old name.
			if _, known := pools.Find(was.Pool); was.Pool == pool.Name || was.Pool != "" && !known {
				taken += gpus
			}
		}
	}
	devices = loads.Place(pool.Devices, spec.Settings.GPUs)
	return devices, taken <= pool.GPUs && (pool.Devices == nil || devices != nil)
}

// largestFirst returns the workloads in the order in which the pool's plan places them.
func (s *Supervisor) largestFirst() []*workload {
	return slices.SortedFunc(maps.Values(s.workloads), func(a, b *workload) int {
		return cmp.Or(cmp.Compare(b.spec.Settings.GPUs, a.spec.Settings.GPUs), cmp.Compare(a.spec.ID(), b.spec.ID()))
	})
}
