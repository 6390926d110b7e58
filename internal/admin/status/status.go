// Package status defines the body of /api/v1/models, for the admin port that
// writes it and the command line that reads it.
package status

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// Status is what one process knows.
type Status struct {
	Version string `json:"version"`
	// Partial is set by an activator that reports to scalers. Its counts are its
	// own, and it has no desired replicas, rates or reasons: a scaler has those.
	Partial bool `json:"partial,omitempty"`
	// Warnings are about the process as a whole.
	Warnings []string `json:"warnings,omitempty"`
	Models   []Model  `json:"models"`
	Pools    []Pool   `json:"pools,omitempty"`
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

// StateOf returns the state of a model, given whether it has a pod that takes
// requests, and why they wait.
func StateOf(serving bool, why wait.Wait) State {
	switch {
	case why.Cause == wait.Pool:
		return Queued
	case serving:
		return Ready
	case why.Permanent:
		return Unavailable
	case why.Cause != "":
		return Waking
	}
	return Asleep
}

// Model describes one ScaledObject or file entry.
type Model struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Model     string `json:"model"`
	Pool      string `json:"pool,omitempty"`
	State     State  `json:"state"`
	// Replicas is the workload's size, whether or not its pods are ready.
	Replicas          int `json:"replicas"`
	ReadyReplicas     int `json:"readyReplicas"`
	MinReplicasOnWake int `json:"minReplicasOnWake"`
	MaxReplicas       int `json:"maxReplicas"`
	InFlight          int `json:"inFlight"`
	Held              int `json:"held"`

	// These are absent where only part of the demand is known.
	DesiredReplicas *int     `json:"desiredReplicas,omitempty"`
	RequestRate     *float64 `json:"requestRate,omitempty"`
	Reason          string   `json:"reason,omitempty"`
	// SuggestedCapacityRPS is the most that one pod has been seen to take
	// without slowing down. It is for a model that has no maxConcurrency.
	SuggestedCapacityRPS float64 `json:"suggestedCapacityRPS,omitempty"`
	// UsualLoadSeconds is how long the model last took to load.
	UsualLoadSeconds float64 `json:"usualLoadSeconds,omitempty"`

	// EjectedPods are the addresses of ready pods that are left out for failing.
	EjectedPods []string `json:"ejectedPods,omitempty"`

	// DrainingPods are the names of those that get no new request, and are about to be removed.
	DrainingPods []string `json:"drainingPods,omitempty"`
	// KeptUntil is when the order of "rouse wake" ends. PutToSleep is set while
	// that of "rouse sleep" is in force.
	KeptUntil  time.Time `json:"keptUntil,omitzero"`
	PutToSleep bool      `json:"putToSleep,omitempty"`

	Wait *Wait `json:"wait,omitempty"`
	// Health is absent for an entry of a model file.
	Health   *Health  `json:"health,omitempty"`
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Wait says why a model's requests wait, or would.
type Wait struct {
	Cause wait.Cause `json:"cause"`
	// Message is the cause in words, as clients get it.
	Message string `json:"message"`
	// Detail is what clients are not told.
	Detail string `json:"detail,omitempty"`
	// Seconds is how long the wake has taken so far.
	Seconds float64 `json:"seconds,omitempty"`
}

// Health is that of the objects that a model depends on.
type Health struct {
	Workload   Condition `json:"workload"`
	Service    Condition `json:"service"`
	Autoscaler Condition `json:"autoscaler"`
}

// A Condition has a Detail unless it is OK.
type Condition struct {
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
}

// Pool describes a GPU pool. Objects are named namespace/name.
type Pool struct {
	Name        string   `json:"name"`
	GPUs        float64  `json:"gpus"`
	GrantedGPUs float64  `json:"grantedGPUs"`
	Holders     []Holder `json:"holders"`
	Waiting     []string `json:"waiting"` // The next first.
}

// Holder describes an object that has room in a pool.
type Holder struct {
	Object   string  `json:"object"`
	GPUs     float64 `json:"gpus"`
	Draining bool    `json:"draining,omitempty"`
}
