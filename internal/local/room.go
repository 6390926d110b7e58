package local

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file places processes, as a scheduler does pods.

// place finds room for one more replica.
func (s *Supervisor) place(spec *catalog.Workload, pools model.Pools) (devices []string, fits bool) {
	pool, pooled := pools.Find(spec.Settings.Pool)
	if !pooled {
		return nil, true
	}
	taken, loads := s.taken(pool.Name, pools)
	devices = loads.Place(pool.Devices, spec.Settings.GPUs)
	return devices, taken+spec.Settings.GPUs <= pool.GPUs && (pool.Devices == nil || devices != nil)
}

// fitsAwake reports whether a parked process has room to be unparked where it is.
func (s *Supervisor) fitsAwake(w *workload, r *replica, pools model.Pools) bool {
	pool, pooled := pools.Find(r.spec.Settings.Pool)
	taken, loads := s.taken(pool.Name, pools)
	more := r.spec.Settings.GPUs - w.takes(r)
	loads.Add(r.devices, more)
	return !pooled || taken+more <= pool.GPUs && !loads.Overloaded(r.devices)
}

// takes returns the GPUs that one of the workload's processes has now.
func (w *workload) takes(r *replica) model.GPUs {
	switch {
	case !r.asleep:
		return r.spec.Settings.GPUs
	case r.outdated:
		return r.spec.Settings.ParkedGPUs
	}
	return w.spec.Settings.ParkedGPUs
}

// taken sums what every process that has not yet gone takes of a pool, and of each
// device. The pool's decision is not enough: it knows nothing of the processes of a
// model that has left the file or the pool.
func (s *Supervisor) taken(pool string, pools model.Pools) (taken model.GPUs, loads model.DeviceLoads) {
	loads = model.DeviceLoads{}
	for _, w := range s.workloads {
		for _, r := range w.replicas {
			loads.Add(r.devices, w.takes(r))
			// A pool that is no longer there may be this one, under its old name.
			was := r.spec.Settings.Pool
			_, known := pools.Find(was)
			if was == pool || was != "" && !known {
				taken += w.takes(r)
			}
		}
	}
	return taken, loads
}

// largestFirst returns the workloads in the order in which the pool's plan places them.
func (s *Supervisor) largestFirst() []*workload {
	return slices.SortedFunc(maps.Values(s.workloads), func(a, b *workload) int {
		return cmp.Or(cmp.Compare(b.spec.Settings.GPUs, a.spec.Settings.GPUs), cmp.Compare(a.spec.ID(), b.spec.ID()))
	})
}
