package demo

import (
	"context"
	"fmt"
	"slices"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

// A Frame is the state of the demo at one moment.
type Frame struct {
	Caption  string
	Rows     []Row
	Requests RequestCounts
}

// A Row is the state of one model.
type Row struct {
	Model                  string
	State                  status.State
	Ready, Loading, Parked int // Replicas.
	Held, InFlight         int // Requests.

	// The scaler's decision.
	Wanted int
	Rate   float64
	Reason string
}

func (f Frame) meets(step Step) bool {
	for model, n := range step.Goal {
		if !slices.ContainsFunc(f.Rows, func(r Row) bool { return r.Model == model && r.Wanted == n && r.Ready == n }) {
			return false
		}
	}
	return step.Parked == "" || slices.ContainsFunc(f.Rows, func(r Row) bool { return r.Model == step.Parked && r.State == status.Parked })
}

// rows reads the status API of both programs. Only the activator knows which
// pods answer, and only the scaler decides.
func (d *demo) rows(ctx context.Context) ([]Row, error) {
	decided, err := d.scaler.status(ctx, d.traffic.client)
	if err != nil {
		return nil, err
	}
	served, err := d.activator.status(ctx, d.traffic.client)
	if err != nil {
		return nil, err
	}
	var rows []Row
	for _, m := range served.Models {
		i := slices.IndexFunc(decided.Models, func(other status.Model) bool { return other.Name == m.Name })
		if i < 0 || decided.Models[i].DesiredReplicas == nil {
			return nil, fmt.Errorf("the scaler has no decision on %s", m.Name)
		}
		decision := decided.Models[i]
		if decision.State == status.Queued || decision.State == status.Draining { // Only a scaler knows of pools.
			m.State = decision.State
		}
		parked := d.cluster.parked(m.Model)
		rows = append(rows, Row{
			Model: m.Model, State: m.State, Held: m.Held, InFlight: m.InFlight,
			Ready: m.ReadyReplicas, Parked: parked, Loading: max(d.cluster.replicas(m.Model)-m.ReadyReplicas-parked, 0),
			Wanted: *decision.DesiredReplicas, Rate: *decision.RequestRate, Reason: decision.Reason,
		})
	}
	return rows, nil
}
