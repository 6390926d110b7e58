package pool

import (
	"cmp"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// over reports whether a pool is planned beyond its size, or so that a replica
// would have to straddle two of its devices.
func (p *plan) over(pool string) bool {
	return pool != "" && (p.spare[pool] < 0 || p.devices[pool] != nil && !p.packs(pool))
}

// packs reports whether every planned replica has a place on a pool's devices.
// Those that run stay where they are, and the largest of the others goes first.
func (p *plan) packs(pool string) bool {
	loads, unplaced := model.DeviceLoads{}, []model.GPUs(nil)
	for _, u := range p.candidates {
		for i, part := range u.Parts {
			if part.Pool != pool {
				continue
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
	slices.SortFunc(unplaced, func(a, b model.GPUs) int { return cmp.Compare(b, a) })
	for _, gpus := range unplaced {
		devices := loads.Place(p.devices[pool], gpus)
		if devices == nil {
			return false
		}
		loads.Add(devices, gpus)
	}
	return true
}
