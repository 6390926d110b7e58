package admin

import "github.com/rouse-scaler/rouse/internal/catalog"

var gpusSaved = descs("While the model has no replica, the GPUs that it would take to stay up; otherwise 0.", modelLabels, "rouse_saved_gpus")

// savedGPUs returns what a model saves at this moment by being at zero: the GPUs
// of the fewest replicas that it has when awake. Of variants, the smallest counts.
func savedGPUs(m *catalog.Model) (gpus float64) {
	for _, w := range m.Variants {
		s := &w.Settings
		switch {
		case w.Status().Replicas > 0 || w.Status().Ready() > 0:
			return 0
		case !w.Scalable() || s.Plain && s.Pool == "": // Nothing says that such a service has a GPU.
		default:
			if awake := float64(s.MinReplicasOnWake) * s.GPUs.Float(); gpus == 0 || awake < gpus {
				gpus = awake
			}
		}
	}
	return gpus
}
