package catalog

import "github.com/rouse-scaler/rouse/internal/model"

// Weighted reports whether several workloads split the model's requests by their trafficWeight.
func (m *Model) Weighted() bool {
	return m.Settings.Sharing == model.SharedByWeight && len(m.Variants) > 1
}

// SharedByCost reports whether several workloads serve the model in their cheapest mix.
func (m *Model) SharedByCost() bool {
	return m.Settings.Sharing == model.SharedByCost && len(m.Variants) > 1
}

func (m *Model) totalWeight() (total float64) {
	for _, w := range m.Variants {
		total += w.Settings.TrafficWeight
	}
	return total
}

// TrafficShare returns the part of its model's requests that a live workload is meant to get. It is 1 with no weights.
func (w *Workload) TrafficShare() float64 {
	if !w.Model.Weighted() {
		return 1
	}
	total := w.Model.totalWeight()
	if total == 0 {
		return 1 / float64(len(w.Model.Variants))
	}
	return w.Settings.TrafficWeight / total
}

// Retired reports whether its weight is 0, so that it serves only until another workload can.
func (w *Workload) Retired() bool { return w.TrafficShare() == 0 }
