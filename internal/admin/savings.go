package admin

var gpusSaved = descs("While the model has no replica that is awake, the GPUs that it would take to stay up, less any that it takes parked; otherwise 0.", modelLabels, "rouse_saved_gpus")

// savedGPUs returns what a model saves at this moment by being at zero or parked: the GPUs
// of the fewest replicas that it has when awake. Of variants, the smallest counts.
func (v view) savedGPUs() (gpus float64) {
	var remainders float64
	for _, w := range v.model.Variants {
		s := &w.Settings
		if v.parked(w) {
			remainders += s.ParkedGPUs.Float()
		} else if w.Status().Replicas > 0 || w.Status().Ready() > 0 {
			return 0
		}
		// Nothing says that a plain service has a GPU, unless it is in a pool.
		if awake := float64(s.MinReplicasOnWake) * s.GPUs.Float(); w.Scalable() && (!s.Plain || s.Pool != "") && (gpus == 0 || awake < gpus) {
			gpus = awake
		}
	}
	return max(gpus-remainders, 0)
}
