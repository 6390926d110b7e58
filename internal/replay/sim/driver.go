package sim

import (
	"context"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/park"
)

// A driver is the simulation as an autoscale.Driver, and its autoscale.Servers. None of its calls fails.
type driver struct{ *simulation }

func (d driver) Rights(o *catalog.Workload) lifecycle.Rights {
	if d.workloads[o].timers.Sync == 0 {
		down := model.ScaleDown{ToZero: true, Some: model.ByName}
		return lifecycle.Rights{RaiseTo: o.Settings.MaxReplicas, ScaleDown: down, Sole: true}
	}
	rights := lifecycle.Rights{ScaleDown: o.Scale.Down}
	if rights.Some != model.NoRemoval {
		rights.Some = model.ByCost // Its pods have no ordinals.
		rights.Stabilization = d.workloads[o].timers.Stabilization
	}
	if d.DirectScale {
		rights.RaiseTo = o.Settings.MaxReplicas
	}
	return rights
}

func (d driver) Raise(_ context.Context, o *catalog.Workload, to int) error {
	d.workloads[o].resize(to)
	return nil
}

func (d driver) Mark(_ context.Context, o *catalog.Workload, name string, marked bool) error {
	d.pods[name].marked = marked
	d.workloads[o].recount()
	return nil
}

func (d driver) Lower(_ context.Context, o *catalog.Workload, a lifecycle.Action) (bool, error) {
	w := d.workloads[o]
	for _, p := range w.pods {
		p.marked = slices.Contains(a.Pods, p.addr)
	}
	w.resize(a.To)
	return true, nil
}

func (d driver) Replicas(_ context.Context, o *catalog.Workload) (int, error) {
	return d.workloads[o].counts.Running, nil
}

func (d driver) Asleep(_ context.Context, server park.Server) (bool, error) {
	return d.pods[server.Addr].asleep, nil
}

func (d driver) Park(_ context.Context, server park.Server) error {
	if p := d.pods[server.Addr]; p != nil {
		p.setAsleep(true)
	}
	return nil
}

func (d driver) Unpark(_ context.Context, server park.Server) error {
	p := d.pods[server.Addr]
	if p.asleep && d.counts() {
		p.workload.service.tally.Unparks++
	}
	p.setAsleep(false)
	return nil
}

// advance has the runner take a workload's next steps, up to one that takes time.
func (w *workload) advance(d autoscale.Decision) {
	s := w.service.simulation
	for {
		task := s.autoscaler.Advance(d, s.clock())
		switch {
		case task == nil:
			return
		case task.Kind == lifecycle.Park: // Its GPUs are free only at the end.
			w.after(s.ParkTime, func() {
				task.Do(context.Background())
				task.Finish(s.clock())
			})
		case task.Kind == lifecycle.Unpark:
			task.Do(context.Background())
			w.after(s.UnparkTime, func() { task.Finish(s.clock()) })
		default:
			task.Do(context.Background())
			task.Finish(s.clock())
		}
	}
}

func (w *workload) after(d time.Duration, ring func()) {
	s := w.service.simulation
	s.set(&alarm{ring: ring}, s.now+d)
}
