package admin

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
)

// Status is the body of /api/v1/models.
type Status struct {
	// Warnings are about this process as a whole.
	Warnings []string      `json:"warnings,omitempty"`
	Models   []ModelStatus `json:"models"`
	Pools    []PoolStatus  `json:"pools,omitempty"`
}

// State sums up a model in a word.
type State string

// The states of a model.
const (
	Asleep      State = "asleep"
	Queued      State = "queued"   // For room in its pool.
	Draining    State = "draining" // To give that room up.
	Waking      State = "waking"
	Ready       State = "ready"
	Unavailable State = "unavailable"
)

// ModelStatus describes one ScaledObject or file entry.
type ModelStatus struct {
	Namespace         string `json:"namespace"`
	Name              string `json:"name"`
	Model             string `json:"model"`
	Pool              string `json:"pool,omitempty"`
	State             State  `json:"state"`
	ReadyReplicas     int    `json:"readyReplicas"`
	MinReplicasOnWake int    `json:"minReplicasOnWake"`
	MaxReplicas       int    `json:"maxReplicas"`
	InFlight          int    `json:"inFlight"`
	Held              int    `json:"held"`

	// These are absent where only part of the demand is known.
	DesiredReplicas *int     `json:"desiredReplicas,omitempty"`
	RequestRate     *float64 `json:"requestRate,omitempty"`
	Reason          string   `json:"reason,omitempty"`
	// SuggestedCapacityRPS is the most that one pod has been seen to take
	// without slowing down. It is for a model that has no maxConcurrency.
	SuggestedCapacityRPS float64 `json:"suggestedCapacityRPS,omitempty"`

	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

func (a *admin) status(w http.ResponseWriter, _ *http.Request) {
	now := time.Now()
	status := Status{Warnings: a.warnings(now), Models: []ModelStatus{}}
	table := a.Catalog.Table()
	standings := a.standings(table)
	for _, s := range standings {
		status.Pools = append(status.Pools, poolStatus(s))
	}
	for o := range table.Objects() {
		s := a.modelStatus(o, now)
		if o.Gang != nil && standings != nil {
			s.addSeat(a.Decider.Arbiter.Seat(o.Gang), a.Decider.Arbiter.Explain(o.Gang, standings))
		}
		status.Models = append(status.Models, s)
	}
	slices.SortFunc(status.Models, func(a, b ModelStatus) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(status)
}

func (a *admin) warnings(now time.Time) []string {
	var warnings []string
	if err := a.CatalogErr(); err != nil {
		warnings = append(warnings, "known models are still served, but changes to them go unseen: "+err.Error())
	}
	if a.Reporter != nil && a.Reporter.Health().Connected == 0 {
		warnings = append(warnings, "no scaler takes reports: running models are served, but this activator's requests wake and scale nothing, and it applies maxConcurrency alone")
	}
	if a.Fleet == nil && a.Decider.Ledger.Reporting(now) == 0 {
		warnings = append(warnings, "no activator is reporting: nothing can wake a model")
	}
	if a.Decider != nil && a.Decider.Arbiter != nil {
		if err := a.Decider.Arbiter.Err(); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	if a.Raiser != nil {
		if err := a.Raiser.Err(); err != nil {
			warnings = append(warnings, "cannot scale directly; KEDA and the HPA do, more slowly: "+err.Error())
		}
	}
	return warnings
}

func (a *admin) modelStatus(o *catalog.Object, now time.Time) ModelStatus {
	s := ModelStatus{
		Namespace: o.Ref.Namespace, Name: o.Ref.Name, Model: o.Settings.Model, Pool: o.Settings.Pool, State: Unavailable,
		MinReplicasOnWake: o.Settings.MinReplicasOnWake, MaxReplicas: o.Settings.MaxReplicas, Warnings: o.Warnings,
	}
	if err := o.Problem(); err != nil {
		s.Error = err.Error()
	}
	if !o.Live() {
		return s
	}

	v := a.view(o.Primary(), now)
	s.ReadyReplicas, s.InFlight, s.Held = o.Workload().Ready(), v.demand.InFlight, v.demand.Held
	if v.state != nil && !a.Mirror && o.Leader == nil {
		s.ReadyReplicas = v.state.Gate.Ready(&o.Settings)
	}
	wanted := s.Held > 0 || now.Sub(v.demand.WakeStarted) < o.Settings.WakeTimeout
	if v.decisions != nil {
		if _, err := a.Decider.Scraper.Reading(o); err != nil {
			s.Warnings = append(slices.Clip(s.Warnings), err.Error())
		}
		d := v.decisions[slices.Index(o.Variants, o)]
		s.DesiredReplicas, s.RequestRate, s.Reason = &d.Replicas, &d.Reason.Rate, d.Reason.String()
		s.SuggestedCapacityRPS = math.Round(a.Decider.Capacity(o)*100) / 100
		wanted = d.Replicas > 0
	}
	switch {
	case s.ReadyReplicas > 0:
		s.State = Ready
	case o.Unwakeable != nil:
	case wanted:
		s.State = Waking
	default:
		s.State = Asleep
	}
	return s
}
