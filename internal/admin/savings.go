package admin

import (
	"github.com/rouse-scaler/rouse/internal/catalog"
)

var gpusSaved = descs("While the model has no replica that is awake, the GPUs that it would take to stay up, "+
	"as far as they are free; otherwise 0.", modelLabels, "rouse_saved_gpus")

// A saving is the GPUs that a model would take to stay up, and the pool that they would be of.
type saving struct {
	gpus float64
	pool string
}

// freeShares has, for each pool, the share of its models' savings that its free GPUs
// cover. No more can be saved than there is.
type freeShares map[string]float64

func (a *Handler) freeShares(t *catalog.Table) freeShares {
	taken, wanted := map[string]float64{}, map[string]float64{}
	for m := range t.Models() {
		if !m.Pooled() {
			continue
		}
		v := view{model: m, autoscaler: a.Autoscaler}
		if a.Activator != nil {
			v.local = a.Activator.Model(m.Key)
		}
		for _, w := range m.Variants {
			taken[w.Settings.Pool] += v.takenGPUs(w)
		}
		s := v.saving()
		wanted[s.pool] += s.gpus
	}

	shares := freeShares{}
	for _, p := range t.Pools() {
		if free := p.GPUs.Float() - taken[p.Name]; free > 0 {
			shares[p.Name] = min(free/wanted[p.Name], 1)
		}
	}
	return shares
}

// savedGPUs returns what a model saves at this moment.
func (v view) savedGPUs(shares freeShares) float64 {
	s := v.saving()
	if s.pool == "" {
		return s.gpus
	}
	return s.gpus * shares[s.pool]
}

func (v view) takenGPUs(w *catalog.Workload) float64 {
	if v.parked(w) {
		return w.Settings.ParkedGPUs.Float()
	}
	return float64(max(w.Status().Replicas, w.Status().Ready())) * w.Settings.GPUs.Float()
}

// saving is that of the fewest replicas that a model at zero, or parked, has when awake.
// Of variants, the smallest counts.
func (v view) saving() (least saving) {
	var remainders float64
	for _, w := range v.model.Variants {
		s, taken := &w.Settings, v.takenGPUs(w)
		if taken > 0 && !v.parked(w) {
			return saving{}
		}
		remainders += taken
		awake := float64(s.MinReplicasOnWake) * s.GPUs.Float()
		if w.Scalable() && s.HasGPUs() && (least.gpus == 0 || awake < least.gpus) {
			least = saving{awake, s.Pool}
		}
	}
	least.gpus = max(least.gpus-remainders, 0)
	return least
}
