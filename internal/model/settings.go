package model

import (
	"iter"
	"math"
	"slices"
	"time"
)

// Settings configure one model. Parse fills in every default, so no reader
// has to know them.
type Settings struct {
	Model      string
	Aliases    []string
	ServedName string // Empty leaves the name as the client sent it.
	// RenamedAliases are further names that the server does not know.
	RenamedAliases []string
	// ContextLength is in tokens. Zero leaves it to what the server says.
	ContextLength int

	// Routed is set if Hosts or PathPrefix lead to the model.
	Routed      bool
	Hosts       []string
	PathPrefix  string // With no final slash.
	StripPrefix bool
	// Plain marks an HTTP service that is routed, and states nothing of a model.
	Plain bool
	// Routes are what clients may call beyond the known routes, in lower case.
	Routes []string

	// CountOnly is set behind a mirror, where Rouse counts requests and forwards none.
	CountOnly bool

	Service       string
	Port          string // A port's name or number; empty picks one.
	ViaService    bool
	ReadinessPath string
	// EarlyRelease is set when the user chose ReadinessPath, which can then be
	// trusted ahead of the kubelet.
	EarlyRelease bool

	Window      time.Duration
	CapacityRPS float64 // Zero if the rate does not size the model.
	// Learns is set if its capacity is measured, and not stated. The targets are zero for their defaults.
	Learns                 bool
	TargetTTFT, TargetTPOT time.Duration
	MinReplicasOnWake      int
	MaxReplicas            int
	IdleTimeout            time.Duration
	WakeTimeout            time.Duration
	// MinReplicas is a floor under Rouse's number, for a workload that has no
	// ScaledObject to keep one.
	MinReplicas int
	// MinReplicaCount is the floor that KEDA keeps, whatever Rouse's number.
	MinReplicaCount int
	// MinActiveCount is KEDA's floor while the model is active. It is above
	// MinReplicaCount where an idleReplicaCount of 0 lets the model sleep.
	MinActiveCount int

	PodMetric       string
	PodMetricTarget float64
	OverTime        Operation

	// Sharing says which of Cost and TrafficWeight is set. Either lets other objects share the model.
	Sharing       Sharing
	Cost          float64
	TrafficWeight float64

	Pool     string
	GPUs     GPUs // Per replica.
	Priority int
	MinStay  time.Duration // Negative if it follows the load time.
	MaxWait  time.Duration
	// DrainTimeout is how long open requests may hold up an eviction while another model waits.
	DrainTimeout time.Duration
	// Resident is set unless the user chose IdleTimeout. In a pool, the model
	// then stays up until its room is needed.
	Resident bool

	Park       ParkMethod
	ParkedGPUs GPUs // What a parked replica still takes.

	Follows  string
	MinRatio float64
	MaxRatio float64 // Zero is unlimited.

	HoldTimeout time.Duration
	// HeartbeatHoldTimeout replaces HoldTimeout once a request gets heartbeats.
	HeartbeatHoldTimeout time.Duration
	HeartbeatAfter       time.Duration // Zero is off.
	MaxHeld              int
	MaxConcurrency       int // Zero is unlimited.
	PrefixAffinity       bool
	FallbackModel        string
	FallbackRemote       string
	FallbackAfter        time.Duration
}

// A Sharing is how the objects of one model divide its traffic. It is the name of the setting that says so.
type Sharing string

// The kinds of sharing.
const (
	Unshared       Sharing = ""
	SharedByCost   Sharing = "cost"
	SharedByWeight Sharing = "trafficWeight"
)

// NeedsPodCounts reports whether the model's size depends on the state of pods
// that are not ready.
func (s *Settings) NeedsPodCounts() bool { return s.Sharing != Unshared || s.Pool != "" }

// FirstReplicas returns the size at which the workload wakes, which a pool must
// grant whole. It is 1 for a workload that never sleeps, whose minimum a pool grants one by one.
func (s *Settings) FirstReplicas() int {
	if s.MinReplicaCount > 0 {
		return 1
	}
	return max(s.MinActiveCount, 1)
}

// HasGPUs reports whether its replicas are taken to have GPUs.
// Nothing says so of a plain service, unless it is in a pool.
func (s *Settings) HasGPUs() bool { return !s.Plain || s.Pool != "" }

// TakesRequests reports whether Rouse sends requests to the workload's pods.
func (s *Settings) TakesRequests() bool { return !s.CountOnly && s.Follows == "" }

// Measures reports whether Rouse measures the workload's capacity, even if a stated one sizes it.
func (s *Settings) Measures() bool { return s.TakesRequests() }

// Names yields every name that is routed to the model, its own first.
func (s *Settings) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		if yield(s.Model) {
			slices.Values(slices.Concat(s.Aliases, s.RenamedAliases))(yield)
		}
	}
}

// IsRenamedAlias reports whether a name is one of RenamedAliases.
func (s *Settings) IsRenamedAlias(name string) bool { return slices.Contains(s.RenamedAliases, name) }

// Spelling adds or drops the tag that Ollama implies, if only that makes a name one of the model's.
func (s *Settings) Spelling(name string) string {
	if !s.HasName(name) && s.HasName(ToggleLatest(name)) {
		return ToggleLatest(name)
	}
	return name
}

// HasName reports whether a name is among Names.
func (s *Settings) HasName(name string) bool {
	return name == s.Model || slices.Contains(s.Aliases, name) || s.IsRenamedAlias(name)
}

// Defaults are the settings that the operator chooses for all models.
type Defaults struct {
	Window            time.Duration
	CapacityRPS       float64 // Zero has models learn theirs.
	MinReplicasOnWake int
	MaxReplicas       int

	// SizedByMetric is set for a model whose user has chosen a metric, and has no way to state a capacity.
	SizedByMetric bool

	Pools Pools
	// PoolsElsewhere is set in an activator that leaves the pools to the
	// scalers, and was not told which there are.
	PoolsElsewhere bool
	// CountOnly becomes that of every model.
	CountOnly bool
	// DirectScale and DirectScaleDown are set if Rouse raises and lowers workloads itself.
	DirectScale, DirectScaleDown bool
	// RunsCommands is set for "rouse serve".
	RunsCommands bool
	// Overrides replace every model's own values, to try other settings in a replay.
	Overrides map[string]string
}

// StandardDefaults apply where the operator chooses nothing.
var StandardDefaults = Defaults{Window: 30 * time.Second, MinReplicasOnWake: 1, MaxReplicas: 8}

// ForServe returns the defaults of "rouse serve". A second copy of a model is
// seldom wanted on one machine.
func (d Defaults) ForServe() Defaults {
	d.RunsCommands, d.MaxReplicas = true, 1
	return d
}

// A Target is what the rest of a ScaledObject says about its workload.
type Target struct {
	Namespace, Name string
	// Model is the name that a platform gives the model, if not Name.
	Model            string
	MinReplicaCount  int
	MaxReplicaCount  int // Zero if not set.
	IdleReplicaCount *int
}

// SharedDifferences returns the keys that variants of one model share, and on
// which s and other differ.
func (s *Settings) SharedDifferences(other *Settings) []string {
	var keys []string
	for key, same := range map[string]bool{
		"aliases":        slices.Equal(s.Aliases, other.Aliases),
		"renamedAliases": slices.Equal(s.RenamedAliases, other.RenamedAliases),
		"hosts":          slices.Equal(s.Hosts, other.Hosts),
		"pathPrefix":     s.PathPrefix == other.PathPrefix && s.StripPrefix == other.StripPrefix,
		"routes":         slices.Equal(s.Routes, other.Routes),
		"window":         s.Window == other.Window,
		"idleTimeout":    s.IdleTimeout == other.IdleTimeout,
		"wakeTimeout":    s.WakeTimeout == other.WakeTimeout,
		"holdTimeout":    s.HoldTimeout == other.HoldTimeout,
		"maxHeld":        s.MaxHeld == other.MaxHeld,
		"affinity":       s.PrefixAffinity == other.PrefixAffinity,
		"heartbeatAfter": s.HeartbeatAfter == other.HeartbeatAfter,
		"fallbackModel":  s.FallbackModel == other.FallbackModel && s.FallbackAfter == other.FallbackAfter,
		"fallbackRemote": s.FallbackRemote == other.FallbackRemote,
	} {
		if !same {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Ratio returns the fewest and the most replicas of a role, for those of its leader.
func (s *Settings) Ratio(leader int) (least, most int) {
	least, most = min(Ceil(float64(leader)*s.MinRatio), s.MaxReplicas), s.MaxReplicas
	if s.MaxRatio > 0 {
		most = max(least, int(min(float64(leader)*s.MaxRatio*(1+1e-9), float64(most))))
	}
	return least, most
}

// Ceil rounds replicas up, ignoring floating-point error: 4.2 / 1.4 is 3.
func Ceil(x float64) int {
	return int(math.Ceil(min(max(x, 0)*(1-1e-9), math.MaxInt32)))
}
