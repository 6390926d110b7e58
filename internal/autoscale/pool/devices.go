package pool

import (
	"cmp"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// over reports whether a pool is planned beyond its size, or so that a replica
// would have to straddle two of its devices.
func (p *plan) over(pool string) bool {
	return pool != "" && (p.spare[pool] < 0 || p.pools[pool].Devices != nil && !p.packs(pool))
}

// packs reports whether every planned replica has a place on a pool's devices.
// Those that run or are parked stay where they are, and the largest of the others goes first.
func (p *plan) packs(pool string) bool {
	loads, unplaced := model.DeviceLoads{}, []model.GPUs(nil)
	for _, u := range p.candidates {
		for i, part := range u.Parts {
			if part.Pool != pool {
				continue
			}
			if u.plannedParked() && len(part.Devices) > 0 {
				loads.Add(part.Devices[0], u.ParkedGPUs)
			}
			for n := range u.replicas(u.planned, i) {
				if n < len(part.Devices) {
					loads.Add(part.Devices[n], part.GPUs)
				} else {
					unplaced = append(unplaced, part.GPUs)
				}
			}
		}
	}
	if loads.Overloaded(p.pools[pool].Devices) {
		return false
	}
	slices.SortFunc(unplaced, func(a, b model.GPUs) int { return cmp.Compare(b, a) })
	for _, gpus := range unplaced {
		devices := loads.Place(p.pools[pool].Devices, gpus)
		if devices == nil {
			return false
		}
		loads.Add(devices, gpus)
	}
	return true
}

// devicesFree reports whether u's parked replica has room on its own devices now.
// Room elsewhere in the pool is of no use to it.
func (p *plan) devicesFree(u *candidate) bool {
	own, loads := u.Parts[0], model.DeviceLoads{}
	if len(own.Devices) == 0 {
		return true
	}
	for _, v := range p.candidates {
		for i, part := range v.Parts {
			if part.Pool != own.Pool {
				continue
			} else if v.replicas(v.level, i) > len(part.Devices) {
				return false // A replica is about to start, on any device.
			}
			for n, devices := range slices.Concat(part.Devices, part.LeavingDevices) {
				if n == 0 && v.Asleep {
					loads.Add(devices, v.ParkedGPUs)
				} else {
					loads.Add(devices, part.GPUs)
				}
			}
		}
	}
	return !loads.Overloaded(own.Devices[0])
}
