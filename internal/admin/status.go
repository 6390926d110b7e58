package admin

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
)

// snapshot returns the status at one moment.
func (a *admin) snapshot(now time.Time) status.Status {
	all := status.Status{Version: a.Version, Partial: !a.whole(), Warnings: a.warnings(now), Models: []status.Model{}}
	table := a.Catalog.Table()
	pools := a.pools(table)
	for _, s := range pools {
		all.Pools = append(all.Pools, poolStatus(s))
	}
	for o := range table.Workloads() {
		all.Models = append(all.Models, a.modelStatus(o, pools, now))
	}
	slices.SortFunc(all.Models, func(a, b status.Model) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (a *admin) status(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(a.snapshot(time.Now()))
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

func (a *admin) modelStatus(o *catalog.Workload, pools []autoscale.PoolStatus, now time.Time) status.Model {
	s := status.Model{
		Namespace: o.Ref.Namespace, Name: o.Ref.Name, Model: o.Settings.Model, Pool: o.Settings.Pool, State: status.Unavailable,
		Replicas: o.Status().Replicas, MinReplicasOnWake: o.Settings.MinReplicasOnWake, MaxReplicas: o.Settings.MaxReplicas,
		Health: health(o), Warnings: o.Warnings,
	}
	if err := o.Problem(); err != nil {
		s.Error = err.Error()
	}
	if !o.Live() {
		return s
	}

	v := a.view(o.Primary(), now)
	s.ReadyReplicas, s.InFlight, s.Held = a.ready(o, v), v.demand.InFlight, v.demand.Held
	s.UsualLoadSeconds = cmp.Or(o.Status().Startup.Usual, v.demand.LoadTime).Round(time.Millisecond).Seconds()
	if v.decisions != nil {
		if _, err := a.Decider.Scraper.Reading(o); err != nil {
			s.Warnings = append(slices.Clip(s.Warnings), err.Error())
		}
		d := v.decisions[slices.Index(o.Variants, o)]
		s.DesiredReplicas, s.RequestRate, s.Reason = &d.Replicas, &d.Reason.Rate, d.Reason.String()
		s.SuggestedCapacityRPS = math.Round(a.Decider.Capacity(o)*100) / 100
	}

	if s.EjectedPods = a.ejected(o, v, now); s.EjectedPods != nil {
		s.Warnings = append(slices.Clip(s.Warnings), "ejected for failing requests that other pods answer: "+strings.Join(s.EjectedPods, ", "))
	}

	traffic := a.traffic(v, pools, now)
	why := o.Explain(traffic, now)
	if why.Cause != "" {
		s.Wait = &status.Wait{Cause: why.Cause, Message: why.Message(), Detail: why.Detail, Seconds: traffic.Waking.Round(time.Millisecond).Seconds()}
	}
	s.State = status.StateOf(traffic.Serving, why)
	if len(o.Variants) > 1 {
		s.State = variantState(o, s)
	}
	if o.Group != nil && pools != nil {
		addSeat(&s, a.Decider.Arbiter.Allocation(o.Group), a.Decider.Arbiter.Explain(o.Group, pools))
	}
	return s
}

// variantState narrows the state of a whole model to one of its workloads.
func variantState(o *catalog.Workload, s status.Model) status.State {
	switch {
	case s.ReadyReplicas > 0:
		return status.Ready
	case o.CannotWake():
		return status.Unavailable
	case s.Replicas > 0 || s.DesiredReplicas != nil && *s.DesiredReplicas > 0:
		return status.Waking
	}
	return status.Asleep
}

// ready returns the pods of o that take requests, as far as this process knows.
func (a *admin) ready(o *catalog.Workload, v view) int {
	if v.state != nil && !a.Mirror && o.Leader == nil {
		return v.state.Gate.Ready(&o.Settings)
	}
	return max(o.Status().Ready(), o.Status().Counts.Ready)
}

// ejected returns the pods of o that any activator leaves out for failing.
func (a *admin) ejected(o *catalog.Workload, v view, now time.Time) (addrs []string) {
	var all []string
	if v.state != nil {
		all = v.state.Gate.Ejected()
	}
	if a.Decider != nil {
		all = append(all, a.Decider.Ledger.Ejected(o.Key(), now)...)
	}
	for _, pod := range o.Status().Targets() {
		if slices.Contains(all, pod.Addr) {
			addrs = append(addrs, pod.Addr)
		}
	}
	return addrs
}

// traffic is an activator's own, or else what the reports and the pods imply.
func (a *admin) traffic(v view, pools []autoscale.PoolStatus, now time.Time) (t catalog.Traffic) {
	o := v.object
	if v.state != nil && !a.Mirror && o.Leader == nil {
		t = v.state.Traffic(now)
	} else {
		t = catalog.TrafficOf(v.demand, o, now)
		// A wake goes on for as long as an activator reaches no pod.
		t.Serving = t.Waking == 0 && slices.ContainsFunc(o.Variants, func(o *catalog.Workload) bool { return a.ready(o, v) > 0 })
		if o.Group != nil && pools != nil {
			t.PoolNote = a.Decider.Arbiter.Explain(o.Group, pools)
		}
	}
	t.Wanted = t.Wanted || slices.ContainsFunc(v.decisions, func(d policy.Decision) bool { return d.Replicas > 0 })
	return t
}

func health(o *catalog.Workload) *status.Health {
	w := o.Status()
	if w.Static {
		return nil
	}
	troubles := w.Problems
	if o.Missing != nil {
		troubles.Workload = o.Missing.Error()
	}
	condition := func(trouble string) status.Condition { return status.Condition{OK: trouble == "", Detail: trouble} }
	return &status.Health{Workload: condition(troubles.Workload), Service: condition(troubles.Service), Autoscaler: condition(troubles.Autoscaler)}
}
