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

// parked reports whether a workload's one process takes only its parkedGPUs.
func (s *Supervisor) parked(w *workload) bool {
	return len(w.replicas) == 1 && s.config.Allocation(w.spec.Group).Park.Resting()
}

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
func (s *Supervisor) fitsAwake(w *workload, pools model.Pools) bool {
	settings, devices := &w.spec.Settings, w.replicas[0].devices
	pool, _ := pools.Find(settings.Pool)
	taken, loads := s.taken(pool.Name, pools)
	more := settings.GPUs - settings.ParkedGPUs
	loads.Add(devices, more)
	return taken+more <= pool.GPUs && !loads.Overloaded(devices)
}

// taken sums what every process that has not yet gone takes of a pool, and of each
// device. The pool's decision is not enough: it knows nothing of the processes of a
// model that has left the file or the pool.
func (s *Supervisor) taken(pool string, pools model.Pools) (taken model.GPUs, loads model.DeviceLoads) {
	loads = model.DeviceLoads{}
	for _, w := range s.workloads {
		for _, r := range w.replicas {
			was, gpus := &r.spec.Settings, r.spec.Settings.GPUs
			if s.parked(w) {
				gpus = w.spec.Settings.ParkedGPUs
			}
			loads.Add(r.devices, gpus)
			// A pool that is no longer there may be this one, under its old name.
			if _, known := pools.Find(was.Pool); was.Pool == pool || was.Pool != "" && !known {
				taken += gpus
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
