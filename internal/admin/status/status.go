// Package status defines the body of /api/v1/models, for the admin port that
// writes it and the command line that reads it.
package status

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// Status is what one process knows.
type Status struct {
	Version string `json:"version"`
	// Started is when the process started, so it changes with a restart.
	Started time.Time `json:"started,omitzero"`
	// NotReady says why the process is starting or stopping. The rest may then be incomplete.
	NotReady string `json:"notReady,omitempty"`
	// Partial is set by an activator that reports to scalers. Its counts are its
	// own, and it has no desired replicas, rates or reasons: a scaler has those.
	Partial bool `json:"partial,omitempty"`
	// Local is set by "rouse serve".
	Local bool `json:"local,omitempty"`
	// Warnings are about the process as a whole.
	Warnings []string `json:"warnings,omitempty"`
	Models   []Model  `json:"models"`
	Pools    []Pool   `json:"pools,omitempty"`
}

// State sums up a model in a word.
type State = catalog.State

// The states of a model.
const (
	Asleep      = catalog.StateAsleep
	Parked      = catalog.StateParked
	Queued      = catalog.StateQueued
	Draining    = catalog.StateDraining
	Waking      = catalog.StateWaking
	Ready       = catalog.StateReady
	Unavailable = catalog.StateUnavailable
)

// Model describes one ScaledObject or file entry.
type Model struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Model     string `json:"model"`
	Pool      string `json:"pool,omitempty"`
	State     State  `json:"state"`

	// Aliases, Hosts and PathPrefix are the other ways in which clients name the model.
	Aliases    []string `json:"aliases,omitempty"`
	Hosts      []string `json:"hosts,omitempty"`
	PathPrefix string   `json:"pathPrefix,omitempty"`

	// Replicas is the workload's size, whether or not its pods are ready.
	Replicas          int `json:"replicas"`
	ReadyReplicas     int `json:"readyReplicas"`
	MinReplicasOnWake int `json:"minReplicasOnWake"`
	MaxReplicas       int `json:"maxReplicas"`
	InFlight          int `json:"inFlight"`
	Held              int `json:"held"`
	// Batch is the part of those two that is batch work.
	Batch Batch `json:"batch,omitzero"`

	// These are absent where only part of the demand is known.
	DesiredReplicas *int     `json:"desiredReplicas,omitempty"`
	RequestRate     *float64 `json:"requestRate,omitempty"`
	Reason          string   `json:"reason,omitempty"`
	// Phase is the stage of the workload's life, which State sums up together with what its requests meet.
	Phase string `json:"phase,omitempty"`
	// Capacity is absent until the model's pods have been seen at work.
	Capacity *Capacity `json:"capacity,omitempty"`
	// SuggestedCapacityRPS is that of Capacity.
	SuggestedCapacityRPS float64 `json:"suggestedCapacityRPS,omitempty"`
	// UsualLoadSeconds is how long the model last took to load.
	UsualLoadSeconds float64 `json:"usualLoadSeconds,omitempty"`
	// UsualUnparkSeconds is how long it last took to unpark.
	UsualUnparkSeconds float64 `json:"usualUnparkSeconds,omitempty"`

	// EjectedPods are the addresses of ready pods that are left out for failing.
	EjectedPods []string `json:"ejectedPods,omitempty"`

	// DrainingPods are the names of those that get no new request, and are about to be removed.
	DrainingPods []string `json:"drainingPods,omitempty"`
	// KeptUntil is when the order of "rouse wake" ends. PutToSleep is set while
	// that of "rouse sleep" is in force.
	KeptUntil  time.Time `json:"keptUntil,omitzero"`
	PutToSleep bool      `json:"putToSleep,omitempty"`

	Outcomes Outcomes `json:"outcomes,omitzero"`
	Latency  Latency  `json:"latency,omitzero"`
	// TrafficShare is the part of the model's requests that its trafficWeight stands for.
	TrafficShare *float64 `json:"trafficShare,omitempty"`
	// Served is that of this workload alone, where several may share the model.
	Served Served `json:"served,omitzero"`
	// Tokens and Usage are those of the whole model, so each of its variants has the same.
	Tokens []Tokens `json:"tokens,omitempty"`
	Usage  []Usage  `json:"usage,omitempty"`
	// Attention is absent unless someone should look at the model.
	Attention *Attention `json:"attention,omitempty"`

	// Local is set if "rouse serve" runs the model's command. Failure is that
	// command's last, until the model is ready again.
	Local   bool     `json:"local,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	// LastFailure stays after that, until the command is changed. Failures counts those since then.
	LastFailure *Failure `json:"lastFailure,omitempty"`
	Failures    int      `json:"failures,omitempty"`

	Wait *Wait `json:"wait,omitempty"`
	// Health is absent for an entry of a model file.
	Health   *Health  `json:"health,omitempty"`
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Batch counts requests of batch work.
type Batch struct {
	InFlight int `json:"inFlight"`
	Held     int `json:"held"`
}

// Failure is how a command went wrong, as in catalog.Failure.
type Failure struct {
	At       time.Time `json:"at"`
	Message  string    `json:"message"`
	ExitCode *int      `json:"exitCode,omitempty"`
	Cause    string    `json:"cause,omitempty"`
	Output   []string  `json:"output,omitempty"`
}

// Summary returns the message, and the cause if one is known.
func (f *Failure) Summary() string {
	if f.Cause == "" {
		return f.Message
	}
	return f.Message + ": " + f.Cause
}

// LogsPath is where "rouse serve" has the Logs of the object that the query names, by namespace and name. With
// after, it leaves out so many lines. With wait, it holds its answer for a while if there are no more.
const LogsPath = "/api/v1/logs"

// Logs are the last lines that an object's replicas have printed.
type Logs struct {
	Lines []LogLine `json:"lines"`
	// Next is the after for the next call.
	Next int `json:"next"`
}

// A LogLine is plain text.
type LogLine struct {
	Time    time.Time `json:"time"`
	Replica string    `json:"replica"`
	Text    string    `json:"text"`
}

// OrdersPath is where "rouse serve" takes a POST of an Order.
const OrdersPath = "/api/v1/orders"

// An Order either keeps a model up, or puts it to sleep.
type Order struct {
	Namespace    string    `json:"namespace"`
	Name         string    `json:"name"`
	WakeUntil    time.Time `json:"wakeUntil,omitzero"`
	WakeReplicas int       `json:"wakeReplicas,omitempty"`
	Sleep        bool      `json:"sleep,omitempty"`
}

// Outcomes is how a model's requests are faring, as in model.Outcomes.
type Outcomes struct {
	HoldSeconds    float64 `json:"holdSeconds"`
	SilenceSeconds float64 `json:"silenceSeconds"`
	Ended          int     `json:"ended"`
	Failed         int     `json:"failed"`
	Answered       int     `json:"answered"`
	Slow           int     `json:"slow"`
}

// Latency is what nine in ten of the last minute's streams kept to, in seconds.
type Latency struct {
	Streams int `json:"streams"`
	// FirstToken is from a request's arrival, and InServer from when it went to its pod.
	FirstToken float64 `json:"firstTokenSeconds"`
	InServer   float64 `json:"inServerSeconds"`
	PerToken   float64 `json:"perTokenSeconds"`
}

// Served is how the last minute's requests have fared on one workload's pods, as in model.Served.
type Served struct {
	Ended  int `json:"ended"`
	Failed int `json:"failed"`
	// These are the seconds that nine in ten kept to.
	FirstToken float64 `json:"firstTokenSeconds,omitempty"`
	Duration   float64 `json:"durationSeconds,omitempty"`
}

// Capacity is what has been measured of one replica, as in capacity.Capacity.
type Capacity struct {
	// InUse is false if a stated capacity sizes the model. No limit applies then.
	InUse bool `json:"inUse"`
	// These are absent until a pod has shown a limit.
	RPS    float64 `json:"rps,omitempty"`
	AtOnce float64 `json:"atOnce,omitempty"`
	Limit  int     `json:"limit,omitempty"`
	// These are in seconds, and absent unless the model has had streams.
	TargetTTFT float64 `json:"targetTTFTSeconds,omitempty"`
	TargetTPOT float64 `json:"targetTPOTSeconds,omitempty"`
	// Curve has pairs of the requests on a pod, and the seconds that a usual one then takes. Only a scaler has it.
	Curve [][2]float64 `json:"curve,omitempty"`
}

// Tokens is what one tenant has used of a model, as in model.Tally.
type Tokens struct {
	Tenant       string `json:"tenant"`
	Input        uint64 `json:"input"`
	Output       uint64 `json:"output"`
	Cached       uint64 `json:"cached"`
	Answers      uint64 `json:"answers"`
	WithoutUsage uint64 `json:"withoutUsage"`
}

// Usage is the rest of a tenant's model.Tally, and its share of the replicas' time.
type Usage struct {
	Tenant   string `json:"tenant"`
	Requests uint64 `json:"requests"`
	Failed   uint64 `json:"failed"`
	Remote   uint64 `json:"remote,omitempty"`
	// GPUSeconds is absent where only part of the demand is known.
	GPUSeconds float64 `json:"gpuSeconds,omitempty"`
}

// Attention is the gravest thing that is wrong with a model.
type Attention struct {
	Level   Level   `json:"level"`
	Symptom Symptom `json:"symptom"`
	Message string  `json:"message"`
	Advice  string  `json:"advice"`
	// Rank orders the models that need attention; 1 is the most urgent.
	Rank int `json:"rank"`
}

// A Level is how grave a symptom is.
type Level string

// The levels.
const (
	Warning  Level = "warning"
	Critical Level = "critical"
)

// A Symptom is a reason for attention.
type Symptom string

// The symptoms.
const (
	Failing   Symptom = "failing"
	Invalid   Symptom = "invalid"
	Stuck     Symptom = "stuck"
	Held      Symptom = "held"
	Slow      Symptom = "slow"
	Unhealthy Symptom = "unhealthy"
)

// Wait says why a model's requests wait, or would.
type Wait struct {
	Cause wait.Cause `json:"cause"`
	// Message is the cause in words, as clients get it.
	Message string `json:"message"`
	// Detail is what clients are not told.
	Detail string `json:"detail,omitempty"`
	// Advice is what an operator can do about the cause.
	Advice string `json:"advice,omitempty"`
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
	// Parked are the objects that keep a parked replica, with the GPUs that it still takes.
	Parked    []Holder `json:"parked,omitempty"`
	MaxParked int      `json:"maxParked"`
	// Stopping are the objects whose pods still hold GPUs beyond what they are granted.
	Stopping []Holder `json:"stopping,omitempty"`
}

// Holder describes an object that has room in a pool.
type Holder struct {
	Object   string  `json:"object"`
	GPUs     float64 `json:"gpus"`
	Draining bool    `json:"draining,omitempty"`
}
