package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/attention"
	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// snapshot returns the status at one moment. What a server has printed may hold prompts, and so needs withOutput.
func (a *Handler) snapshot(now time.Time, withOutput bool) status.Status {
	all := status.Status{Version: a.Version, Started: a.history.Began(), Partial: !a.hasAllDemand(), Warnings: a.warnings(now), Models: []status.Model{}}
	all.Local = a.SetOrders != nil
	if err := a.Ready(); err != nil {
		all.NotReady = err.Error()
	}
	table := a.Catalog.Table()
	pools := a.pools(table)
	for _, s := range pools {
		all.Pools = append(all.Pools, poolStatus(s, table))
	}
	for w := range table.Workloads() {
		s := a.modelStatus(w, pools, now)
		if s.Local {
			addFailures(&s, w.Status(), now, withOutput)
		}
		all.Models = append(all.Models, s)
	}
	slices.SortFunc(all.Models, func(a, b status.Model) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	attention.Mark(all.Models)
	return all
}

func (a *Handler) status(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(a.snapshot(time.Now(), isFromThisMachine(r)))
}

func (a *Handler) warnings(now time.Time) []string {
	var warnings []string
	if err := a.CatalogErr(); err != nil {
		warnings = append(warnings, "known models are still served, but changes to them go unseen: "+err.Error())
	}
	if a.Reporter != nil && a.Reporter.Health().Connected == 0 {
		warnings = append(warnings, "no scaler takes reports: running models are served, "+
			"but this activator's requests wake and scale nothing, and it applies the pods' limits alone")
	}
	if a.Activator == nil && a.Aggregator.Reporting(now) == 0 {
		warnings = append(warnings, "no activator is reporting: nothing can wake a model")
	}
	if a.Autoscaler != nil {
		if err := a.Autoscaler.Pools.Err(); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	for _, writer := range a.Writers {
		if err := writer.Err(); err != nil {
			warnings = append(warnings, writer.Failure+": "+err.Error())
		}
	}
	return warnings
}

func (a *Handler) modelStatus(w *catalog.Workload, pools []autoscale.PoolStatus, now time.Time) status.Model {
	s := status.Model{
		Namespace: w.Ref.Namespace, Name: w.Ref.Name, Model: w.Settings.Model, Pool: w.Settings.Pool, State: status.Unavailable,
		Replicas: w.Status().Replicas, MinReplicasOnWake: w.Settings.MinReplicasOnWake, MaxReplicas: w.Settings.MaxReplicas,
		Aliases: slices.Concat(w.Settings.Aliases, w.Settings.RenamedAliases), Hosts: w.Settings.Hosts, PathPrefix: w.Settings.PathPrefix,
		Health: health(w), Warnings: w.Warnings,
	}
	if w.Command != nil {
		s.Local = true
	}
	if err := w.Problem(); err != nil {
		s.Error = err.Error()
	}
	if !w.Live() {
		return s
	}

	if now.Before(w.Orders.WakeUntil) {
		s.KeptUntil = w.Orders.WakeUntil
	}
	v := a.view(w.Model, now)
	s.ReadyReplicas = v.ready(w)
	s.InFlight = v.inFlight()
	s.Held = v.held()
	s.Batch = status.Batch{InFlight: v.demand.Batch.InFlight, Held: v.demand.Batch.Held}
	a.addOutcomes(&s, v, now)
	if w.Model.Weighted() {
		s.TrafficShare = new(rounded(w.TrafficShare()))
	}
	a.addTenants(&s, v)
	s.UsualLoadSeconds = w.LoadTime(v.demand.LoadTime).Round(time.Millisecond).Seconds()
	s.UsualUnparkSeconds = v.entry(w).UnparkTime.Round(time.Millisecond).Seconds()
	s.Warnings = slices.Clip(s.Warnings)
	a.addCapacity(&s, w)
	if name := w.Settings.FallbackRemote; name != "" && a.HasRemote != nil && !a.HasRemote(name, w.Ref.Namespace) {
		s.Warnings = append(s.Warnings,
			fmt.Sprintf("fallbackRemote %q is not in --remotes-file for this namespace", name))
	}
	if v.autoscaler != nil {
		if warning := v.autoscaler.ParkWarning(w); warning != "" {
			s.Warnings = append(s.Warnings, warning)
		}
	}
	var decided autoscale.Decision
	if v.decisions != nil {
		decided = v.decisions[slices.Index(w.Model.Variants, w)]
		a.addDecision(&s, v, decided, now)
	}
	if s.EjectedPods = a.ejected(w, v, now); s.EjectedPods != nil {
		pods := strings.Join(s.EjectedPods, ", ")
		s.Warnings = append(s.Warnings, "ejected for failing requests that other pods answer: "+pods)
	}

	traffic := v.traffic(a.poolNote(w.Model.Variants[0], pools, now), now)
	why := w.Model.Explain(traffic, now)
	s.Wait = waitStatus(w, why, traffic, decided.Reason)
	s.State = traffic.State(why)
	if len(w.Model.Variants) > 1 {
		s.State = variantState(w, s, v.parked(w))
	}
	note := a.poolNote(w, pools, now)
	s.State = stateInPool(s.State, v.entry(w), note, w.Status().Counts.Running)
	s.Reason = cmp.Or(note, s.Reason)
	return s
}

// addFailures adds what has gone wrong with a command.
func addFailures(s *status.Model, of *catalog.Status, now time.Time, withOutput bool) {
	const recent = 15 * time.Minute
	shown := func(f *catalog.Failure) *status.Failure {
		if f == nil {
			return nil
		}
		failure := &status.Failure{At: f.At, Message: f.Message, ExitCode: f.ExitCode}
		if withOutput {
			failure.Cause = f.Cause
			failure.Output = f.Output
		}
		return failure
	}
	s.Failure = shown(of.Failure)
	s.LastFailure = shown(of.LastFailure)
	s.Failures = of.Failures
	s.Warnings = slices.Concat(s.Warnings, of.Warnings)
	if last := s.LastFailure; last != nil && s.Failure == nil && now.Sub(last.At) < recent {
		s.Warnings = append(s.Warnings, "a server failed, and another was started: "+last.Summary())
	}
}

func (a *Handler) addDecision(s *status.Model, v view, d autoscale.Decision, now time.Time) {
	w := d.Workload
	if _, err := a.Scraper.Reading(w); err != nil {
		s.Warnings = append(s.Warnings, err.Error())
	}
	s.DesiredReplicas = &d.Replicas
	s.RequestRate = &d.Reason.Rate
	s.Reason = d.Reason.String()
	s.Phase = a.Autoscaler.State(w).Phase.String()
	s.PutToSleep = d.Reason.Activity == policy.Slept || d.Reason.Activity == policy.Finishing
	if v.entry(w).OutOfService() {
		return
	}
	loads := a.Aggregator.Loads(w.Model, now)
	for _, pod := range w.Status().Owned {
		if loads[pod.Name].Draining {
			s.DrainingPods = append(s.DrainingPods, pod.Name)
		}
	}
}

func waitStatus(w *catalog.Workload, why wait.Wait, traffic catalog.Traffic, reason policy.Reason) *status.Wait {
	if why.Cause == "" {
		return nil
	}
	s := &status.Wait{
		Cause:   why.Cause,
		Message: why.Message(),
		Detail:  why.Detail,
		Advice:  why.Cause.Advice(),
		Seconds: traffic.Waking.Round(time.Millisecond).Seconds(),
	}
	if why.Cause != wait.Busy {
		return s
	}
	s.Detail = w.Status().Problems.Workload
	if reason.Basis == policy.ByPool { // A higher maximum would change nothing.
		s.Advice = wait.Pool.Advice()
	}
	return s
}

// stateInPool lets a workload's phase override the state that its pods suggest.
func stateInPool(suggested status.State, entry decision.Entry, poolNote string, running int) status.State {
	// Its pods are yet to be stopped or parked, but get no request.
	leaving := !entry.HasRoom() && entry.HoldsRequests() && entry.Phase != lifecycle.Parked && running > 0
	switch {
	case entry.Phase == lifecycle.Draining:
		return status.Draining
	case poolNote != "":
		return status.Queued
	case leaving:
		return status.Draining
	}
	return suggested
}

func (a *Handler) addOutcomes(s *status.Model, v view, now time.Time) {
	var o model.Outcomes
	var latency model.Latency
	if a.Aggregator != nil {
		o, latency = a.Aggregator.Outcomes(v.model.Key, now)
	} else if v.local != nil {
		o = v.local.Outcomes(now)
		latency = v.local.Latency()
	}
	s.Outcomes = status.Outcomes{
		HoldSeconds:    o.Hold.Round(time.Millisecond).Seconds(),
		SilenceSeconds: o.Silence.Round(time.Millisecond).Seconds(),
		Ended:          o.Ended,
		Failed:         o.Failed,
		Answered:       o.Answered,
		Slow:           o.Slow,
	}
	s.Latency = latencyStatus(latency)
	served := latency.ByWorkload[s.Name]
	s.Served = status.Served{
		Ended:      served.Ended,
		Failed:     served.Failed,
		FirstToken: rounded(served.FirstToken.P90().Seconds()),
		Duration:   rounded(served.Duration.P90().Seconds()),
	}
}

// variantState narrows the state of a whole model to one of its workloads.
func variantState(w *catalog.Workload, s status.Model, parked bool) status.State {
	switch {
	case s.ReadyReplicas > 0:
		return status.Ready
	case parked:
		return status.Parked
	case w.CannotWake():
		return status.Unavailable
	case s.Replicas > 0 || s.DesiredReplicas != nil && *s.DesiredReplicas > 0:
		return status.Waking
	}
	return status.Asleep
}

// ejected returns the pods of w that any activator leaves out for failing.
func (a *Handler) ejected(w *catalog.Workload, v view, now time.Time) (addrs []string) {
	var all []string
	if v.local != nil {
		all = v.local.Ejected()
	}
	if a.Aggregator != nil {
		all = append(all, a.Aggregator.Ejected(w.Key(), now)...)
	}
	for _, pod := range w.Status().Targets() {
		if slices.Contains(all, pod.Addr) {
			addrs = append(addrs, pod.Addr)
		}
	}
	return addrs
}

func health(w *catalog.Workload) *status.Health {
	if w.Status().Static || w.Command != nil {
		return nil
	}
	problems := w.Status().Problems
	if w.Missing != nil {
		problems.Workload = w.Missing.Error()
	}
	condition := func(problem string) status.Condition { return status.Condition{OK: problem == "", Detail: problem} }
	return &status.Health{Workload: condition(problems.Workload), Service: condition(problems.Service), Autoscaler: condition(problems.Autoscaler)}
}
