package demo

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
)

// A Frame is the state of the demo at one moment.
type Frame struct {
	Caption  string
	Rows     []Row
	Requests RequestCounts
}

// A Row is the state of one model.
type Row struct {
	Model          string
	State          status.State
	Ready, Loading int // Replicas.
	Held, InFlight int // Requests.

	// The scaler's decision.
	Wanted int
	Rate   float64
	Reason string
}

func (f Frame) meets(goal map[string]int) bool {
	for model, n := range goal {
		if !slices.ContainsFunc(f.Rows, func(r Row) bool { return r.Model == model && r.Wanted == n && r.Ready == n }) {
			return false
		}
	}
	return true
}

// An observer reads the status API of both programs. Only the activator knows
// which pods answer, and only the scaler decides.
type observer struct {
	client            *http.Client
	activator, scaler string // Admin addresses.
}

func (o observer) rows(ctx context.Context) ([]Row, error) {
	decided, err := o.status(ctx, o.scaler)
	if err != nil {
		return nil, err
	}
	served, err := o.status(ctx, o.activator)
	if err != nil {
		return nil, err
	}
	var rows []Row
	for _, m := range served.Models {
		i := slices.IndexFunc(decided.Models, func(d status.Model) bool { return d.Name == m.Name })
		if i < 0 || decided.Models[i].DesiredReplicas == nil {
			return nil, fmt.Errorf("the scaler has no decision on %s", m.Name)
		}
		d := decided.Models[i]
		if d.State == status.Queued || d.State == status.Draining { // Only a scaler knows of pools.
			m.State = d.State
		}
		rows = append(rows, Row{
			Model: m.Model, State: m.State, Ready: m.ReadyReplicas, Held: m.Held, InFlight: m.InFlight,
			Wanted: *d.DesiredReplicas, Rate: *d.RequestRate, Reason: d.Reason,
		})
	}
	return rows, nil
}

func (o observer) status(ctx context.Context, addr string) (*status.Status, error) {
	return installed.StatusAt(ctx, o.client, &url.URL{Scheme: "http", Host: addr, Path: installed.StatusPath})
}
