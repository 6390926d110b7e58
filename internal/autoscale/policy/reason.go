package policy

import (
	"fmt"

	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Reason explains a Decision.
type Reason struct {
	Activity    Activity
	Basis       Basis   // Empty when idle.
	Rate        float64 // Requests per second over the whole window.
	CapacityRPS float64
	ServiceTime float64 // In seconds; like Held, set only with maxConcurrency.
	Held        int
	PodMetric   float64
	// Measured is set if it sizes the model, for SizedRate.
	Measured  capacity.Capacity
	SizedRate float64
	Kept      int // The size that its recent past calls for.
	// Need is the most replicas that any measure calls for, before the bounds.
	Need      int
	NeedBasis Basis
	// Short is set if a bound leaves it fewer than that.
	Short bool
}

// Activity says why a model is awake, or that it is not.
type Activity string

// The activities, from the most telling to the least.
const (
	Failed       Activity = "its command failed, and a later request will try it again"
	Finishing    Activity = "it was put to sleep, and is finishing its requests"
	Slept        Activity = "it was put to sleep"
	Holding      Activity = "requests are held"
	Serving      Activity = "requests are in flight"
	Waking       Activity = "a wake is under way"
	Recent       Activity = "it was used within idleTimeout"
	FoundRunning Activity = "it was found running"
	BatchWork    Activity = "it has only batch work"
	Idle         Activity = "no request within idleTimeout"
)

// Awake reports whether the activity calls for a replica.
func (a Activity) Awake() bool { return a != Idle && a != Slept && a != Failed }

// Basis says what set the size of a model that is awake.
type Basis string

// The bases of a size.
const (
	ByRate         Basis = "rate"
	ByCapacity     Basis = "its measured capacity"
	ByLoad         Basis = "load"
	ByGuess        Basis = "a guess at its load"
	ByInFlight     Basis = "the need of what is in flight"
	ByPeak         Basis = "the size of a recent peak"
	ByForecast     Basis = "the size that the swings of its load call for"
	ByPodMetric    Basis = "podMetric"
	ByRunning      Basis = "the pods that its running requests fill"
	ByFailedScrape Basis = "its size, as a pod's metric cannot be read"
	ByRatio        Basis = "its ratio to the object that it follows"
	ByCost         Basis = "its part of the cheapest mix"
	ByHandover     Basis = "its size until another variant is ready"
	ByWeight       Basis = "its trafficWeight is 0"
	ByPool         Basis = "its room in the pool"
	ByNoRoom       Basis = "it has no room in its pool"
	ByNoDecision   Basis = "its pool has yet to decide"
	ByNoWake       Basis = "it has left its pool's GPUs, and its next request will wake it"
	ByBackOff      Basis = "it must wait before it tries again"
	ByParking      Basis = "it keeps one parked replica"
	ByResidence    Basis = "its size until its room in the pool is needed"
	ByBatch        Basis = "its least size"
	ByFloor        Basis = "its minimum"
	ByMinimum      Basis = "minReplicasOnWake"
	ByMaximum      Basis = "maxReplicas"
	ByInitialSize  Basis = "the size it was found at"
	ByOrder        Basis = "the size that rouse wake asked for"
	BySchedule     Basis = "the size of its cron schedule"
)

// withholds reports whether the basis leaves a model with no replica that serves.
func (b Basis) withholds() bool {
	return b == ByNoRoom || b == ByNoDecision || b == ByNoWake || b == ByBackOff || b == ByParking || b == ByWeight
}

func (r Reason) String() string {
	need := fmt.Sprintf("%s is %d", r.NeedBasis, r.Need)
	switch r.NeedBasis {
	case ByRate:
		need = fmt.Sprintf("%.2f req/s at %g each needs %d", r.Rate, r.CapacityRPS, r.Need)
	case ByCapacity:
		need = r.division()
	case ByLoad:
		need = fmt.Sprintf("%.2f req/s of %.3g s each, and %d held, need %d", r.Rate, r.ServiceTime, r.Held, r.Need)
	case ByGuess:
		need = fmt.Sprintf("%.2f req/s, not yet timed, may need %d", r.Rate, r.Need)
	case ByPodMetric:
		need = fmt.Sprintf("a podMetric of %.4g needs %d", r.PodMetric, r.Need)
	default:
	}
	switch {
	case r.Basis == "" && !r.Activity.Awake(), r.Activity == Finishing:
		return string(r.Activity)
	case r.Basis == "":
		return fmt.Sprintf("%s, but other variants cost less", r.Activity)
	case r.Basis.withholds():
		return fmt.Sprintf("%s, but %s", r.Activity, r.Basis)
	case r.Basis == r.NeedBasis:
		return need
	case r.Basis == ByPeak && r.NeedBasis == ByCapacity && r.Kept > r.Need:
		return fmt.Sprintf("%s, but a recent peak keeps %d", need, r.Kept)
	case (r.Basis == ByMaximum || r.Basis == ByPool) && r.Short:
		return need + ", capped by " + string(r.Basis)
	default:
		return fmt.Sprintf("%s, kept at %s", r.Activity, r.Basis)
	}
}

// division says how the measured capacity leads to the need.
func (r Reason) division() string {
	replicas := max(model.Ceil(r.SizedRate/r.Measured.RPS), 1)
	text := fmt.Sprintf("%.3g req/s ÷ %.3g a replica (measured: %.0f at once) = %d",
		r.SizedRate, r.Measured.RPS, r.Measured.AtOnce, replicas)
	switch {
	case r.Need > replicas:
		return fmt.Sprintf("%s, and %d more to keep waits short", text, r.Need-replicas)
	case r.Need < replicas:
		return fmt.Sprintf("%s, of which %d at first", text, r.Need)
	}
	return text
}
