package model

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// Settings configure one model. Parse fills in every default, so no reader
// has to know them.
type Settings struct {
	Model      string
	Aliases    []string
	ServedName string // Empty leaves the name as the client sent it.

	// Routed is set if Hosts or PathPrefix lead to the model.
	Routed      bool
	Hosts       []string
	PathPrefix  string // With no final slash.
	StripPrefix bool
	// Plain marks an HTTP service that is routed, and has no name as a model.
	Plain bool

	Service       string
	Port          string // A port's name or number; empty picks one.
	ViaService    bool
	ReadinessPath string
	// EarlyRelease is set when the user chose ReadinessPath, which can then be
	// trusted ahead of the kubelet.
	EarlyRelease bool

	Window            time.Duration
	CapacityRPS       float64 // Zero if the rate does not size the model.
	MinReplicasOnWake int
	MaxReplicas       int
	IdleTimeout       time.Duration
	WakeTimeout       time.Duration
	// MinReplicas is a floor under Rouse's number, for a workload that has no
	// ScaledObject to keep one.
	MinReplicas int
	// Pinned is the floor that KEDA keeps, whatever Rouse's number.
	Pinned int

	PodMetric       string
	PodMetricTarget float64
	OverTime        Operation

	// Variant is set if Cost is, which lets other objects share the model.
	Variant bool
	Cost    float64

	Pool     string
	GPUs     GPUs // Per replica.
	Priority int
	MinStay  time.Duration // Negative if it follows the load time.
	MaxWait  time.Duration
	// Resident is set unless the user chose IdleTimeout. In a pool, the model
	// then stays up until its room is needed.
	Resident bool

	Follows  string
	MinRatio float64
	MaxRatio float64 // Zero is unlimited.

	HoldTimeout time.Duration
	// HeartbeatHoldTimeout replaces HoldTimeout once a request gets heartbeats.
	HeartbeatHoldTimeout time.Duration
	HeartbeatAfter       time.Duration // Zero is off.
	MaxHeld              int
	MaxConcurrency       int // Zero is unlimited.
	FallbackModel        string
	FallbackAfter        time.Duration
}

// NeedsCensus reports whether the model's size depends on the state of pods
// that are not ready.
func (s *Settings) NeedsCensus() bool { return s.Variant || s.Pool != "" }

// Names yields every name that is routed to the model, its own first.
func (s *Settings) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		if yield(s.Model) {
			slices.Values(s.Aliases)(yield)
		}
	}
}

// Defaults are the settings that the operator chooses for all models.
type Defaults struct {
	Window            time.Duration
	CapacityRPS       float64
	MinReplicasOnWake int
	MaxReplicas       int

	Pools Pools
	// PoolsElsewhere is set in an activator that leaves the pools to the
	// scalers, and was not told which there are.
	PoolsElsewhere bool
	// Overrides replace every model's own values, to try other settings in a replay.
	Overrides map[string]string
}

// StandardDefaults apply where the operator chooses nothing.
var StandardDefaults = Defaults{Window: 30 * time.Second, CapacityRPS: 1, MinReplicasOnWake: 1, MaxReplicas: 8}

// A Target is what the rest of a ScaledObject says about its workload.
type Target struct {
	Namespace, Name string
	// Model is the name that a platform gives the model, if not Name.
	Model           string
	MinReplicaCount int
	MaxReplicaCount int // Zero if not set.
}

// A SettingError reports a key that is unknown, or whose value cannot be used.
type SettingError struct {
	Key, Value string
	Err        error
}

func (e *SettingError) Error() string { return fmt.Sprintf("%s: %q: %v", e.Key, e.Value, e.Err) }

// SettingErrors lists all that is wrong with one model's settings.
type SettingErrors []*SettingError

// Error keeps to one line, since it ends up in a Kubernetes event.
func (errs SettingErrors) Error() string {
	lines := make([]string, len(errs))
	for i, e := range errs {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "; ")
}

// A setter stores one key's value, or leaves the settings as they were.
type setter func(*Settings, string) error

func field[T any](at func(*Settings) *T, parse func(string) (T, error)) setter {
	return func(s *Settings, text string) error {
		value, err := parse(text)
		if err == nil {
			*at(s) = value
		}
		return err
	}
}

var setters = map[string]setter{
	"model":             field(func(s *Settings) *string { return &s.Model }, ParseName),
	"aliases":           field(func(s *Settings) *[]string { return &s.Aliases }, parseNames),
	"servedName":        field(func(s *Settings) *string { return &s.ServedName }, ParseName),
	"via":               field(func(s *Settings) *bool { return &s.ViaService }, parseVia),
	"service":           field(func(s *Settings) *string { return &s.Service }, ParseLabel),
	"port":              field(func(s *Settings) *string { return &s.Port }, ParseLabel),
	"readinessPath":     field(func(s *Settings) *string { return &s.ReadinessPath }, parsePath),
	"window":            field(func(s *Settings) *time.Duration { return &s.Window }, ParseWindow),
	"capacityRPS":       field(func(s *Settings) *float64 { return &s.CapacityRPS }, ParsePositive),
	"minReplicasOnWake": field(func(s *Settings) *int { return &s.MinReplicasOnWake }, ParseCount),
	"maxReplicas":       field(func(s *Settings) *int { return &s.MaxReplicas }, ParseCount),
	"idleTimeout":       field(func(s *Settings) *time.Duration { return &s.IdleTimeout }, ParseTimeout),
	"wakeTimeout":       field(func(s *Settings) *time.Duration { return &s.WakeTimeout }, ParseTimeout),
	"holdTimeout":       field(func(s *Settings) *time.Duration { return &s.HoldTimeout }, ParseTimeout),
	"maxHeld":           field(func(s *Settings) *int { return &s.MaxHeld }, ParseCount),
	"heartbeatAfter":    field(func(s *Settings) *time.Duration { return &s.HeartbeatAfter }, ParseDuration),
	"maxConcurrency":    field(func(s *Settings) *int { return &s.MaxConcurrency }, ParseCount),
	"fallbackModel":     field(func(s *Settings) *string { return &s.FallbackModel }, ParseName),
	"hosts":             field(func(s *Settings) *[]string { return &s.Hosts }, parseHosts),
	"stripPrefix":       field(func(s *Settings) *bool { return &s.StripPrefix }, ParseBool),
	"podMetric":         field(func(s *Settings) *string { return &s.PodMetric }, parseMetricName),
	"podMetricTarget":   field(func(s *Settings) *float64 { return &s.PodMetricTarget }, parseQuantity),
	"pool":              field(func(s *Settings) *string { return &s.Pool }, ParseLabel),
	"gpus":              field(func(s *Settings) *GPUs { return &s.GPUs }, ParseGPUs),
	"priority":          field(func(s *Settings) *int { return &s.Priority }, parsePriority),
	"minStay":           field(func(s *Settings) *time.Duration { return &s.MinStay }, ParseDuration),
	"maxWait":           field(func(s *Settings) *time.Duration { return &s.MaxWait }, ParseDuration),
	"follows":           field(func(s *Settings) *string { return &s.Follows }, ParseName),
	"minRatio":          field(func(s *Settings) *float64 { return &s.MinRatio }, ParsePositive),
	"maxRatio":          field(func(s *Settings) *float64 { return &s.MaxRatio }, ParsePositive),
	"fallbackAfter":     field(func(s *Settings) *time.Duration { return &s.FallbackAfter }, ParseDuration),

	// These two may be zero, so each has a flag that says it is set.
	"pathPrefix": func(s *Settings, text string) (err error) {
		s.PathPrefix, err = parsePrefix(text)
		s.Routed = err == nil
		return err
	},
	"cost": func(s *Settings, text string) (err error) {
		s.Cost, err = parseCost(text)
		s.Variant = err == nil
		return err
	},
}

// Keys returns the name of every setting, sorted.
func Keys() []string { return slices.Sorted(maps.Keys(setters)) }

// Parse reads a model's settings. Any error is a SettingErrors. Even then the
// settings are usable: a bad key keeps its default.
func Parse(values map[string]string, target Target, defaults Defaults) (Settings, error) {
	if len(defaults.Overrides) > 0 {
		values = maps.Collect(maps.All(values))
		maps.Copy(values, defaults.Overrides)
	}
	// These defaults are set first, since zero overrides them.
	s := Settings{HeartbeatAfter: 20 * time.Second, GPUs: OneGPU, MinStay: -1, MaxWait: time.Minute}
	var errs SettingErrors
	reject := func(key string, err error) { errs = append(errs, &SettingError{key, values[key], err}) }

	for _, key := range slices.Sorted(maps.Keys(values)) {
		set, known := setters[key]
		var err error
		switch needed := prerequisites[key]; {
		case !known:
			err = UnknownKey(key, Keys())
		case needed != "" && values[needed] == "":
			err = fmt.Errorf("has no effect without %s", needed)
		case values["follows"] != "" && slices.Contains(trafficKeys, key):
			err = errors.New("has no effect with follows, as such a role takes no traffic")
		default:
			err = set(&s, strings.TrimSpace(values[key]))
		}
		if err != nil {
			reject(key, err)
		}
	}
	s.crossCheck(target, defaults, reject)
	s.fillDefaults(target, defaults)
	if errs != nil {
		return s, errs
	}
	return s, nil
}

// prerequisites lists, for a key, another without which it has no effect.
var prerequisites = map[string]string{
	"fallbackAfter":   "fallbackModel",
	"stripPrefix":     "pathPrefix",
	"gpus":            "pool",
	"priority":        "pool",
	"minStay":         "pool",
	"maxWait":         "pool",
	"minRatio":        "follows",
	"maxRatio":        "follows",
	"podMetric":       "podMetricTarget",
	"podMetricTarget": "podMetric",
}

// trafficKeys make no sense on a role that follows another.
var trafficKeys = []string{"aliases", "servedName", "hosts", "pathPrefix", "fallbackModel", "cost", "maxConcurrency"}

// crossCheck rejects the values that contradict others. It runs while a zero
// field still means that the user did not set it.
func (s *Settings) crossCheck(target Target, defaults Defaults, reject func(key string, err error)) {
	if target.MaxReplicaCount > 0 && s.MaxReplicas > target.MaxReplicaCount {
		reject("maxReplicas", fmt.Errorf("is above the ScaledObject's maxReplicaCount of %d", target.MaxReplicaCount))
		s.MaxReplicas = 0
	}
	if most := cmp.Or(s.MaxReplicas, target.MaxReplicaCount, defaults.MaxReplicas); s.MinReplicasOnWake > most {
		reject("minReplicasOnWake", fmt.Errorf("is above the maximum of %d replicas", most))
	}
	if name := s.FallbackModel; name != "" && (name == cmp.Or(s.Model, target.Name) || slices.Contains(s.Aliases, name)) {
		reject("fallbackModel", errors.New("names this model itself"))
		s.FallbackModel = ""
	}
	if s.MaxRatio > 0 && s.MinRatio > s.MaxRatio {
		reject("minRatio", fmt.Errorf("is above the maxRatio of %g", s.MaxRatio))
		s.MinRatio = 0
	}
	if key, err := defaults.Pools.admit(target.Namespace, s); err != nil && (len(defaults.Pools) > 0 || !defaults.PoolsElsewhere) {
		reject(key, err)
		s.Pool = ""
	}
	if s.PodMetricTarget == 0 {
		s.PodMetric = ""
	}
	if err := checkBarePrefix(s.PathPrefix); s.Routed && len(s.Hosts) == 0 && err != nil {
		reject("pathPrefix", err)
		s.Routed, s.PathPrefix = false, ""
	}
}

func (s *Settings) fillDefaults(target Target, defaults Defaults) {
	if s.Model == "" && target.Model != "" {
		s.Model, s.Aliases = target.Model, append(s.Aliases, target.Name)
	}
	s.Model = cmp.Or(s.Model, target.Name)
	s.Routed = s.Routed || len(s.Hosts) > 0
	s.Plain = s.Routed && s.Model == target.Name && len(s.Aliases) == 0 && s.ServedName == ""
	s.Aliases = slices.DeleteFunc(s.Aliases, func(alias string) bool { return alias == s.Model })
	s.Service = cmp.Or(s.Service, target.Name)
	s.EarlyRelease = s.ReadinessPath != ""
	s.ReadinessPath = cmp.Or(s.ReadinessPath, "/health")
	s.Window = cmp.Or(s.Window, defaults.Window)
	// With maxConcurrency the capacity is measured. Variants must still be compared by theirs.
	if s.MaxConcurrency == 0 || s.Variant {
		s.CapacityRPS = cmp.Or(s.CapacityRPS, defaults.CapacityRPS)
	}
	s.MaxReplicas = cmp.Or(s.MaxReplicas, target.MaxReplicaCount, defaults.MaxReplicas)
	s.MinReplicasOnWake = min(cmp.Or(s.MinReplicasOnWake, defaults.MinReplicasOnWake), s.MaxReplicas)
	s.Pinned = min(target.MinReplicaCount, s.MaxReplicas)
	s.OverTime = Last
	s.MinRatio = cmp.Or(s.MinRatio, min(1, cmp.Or(s.MaxRatio, 1)))
	s.Resident = s.IdleTimeout == 0
	s.IdleTimeout = cmp.Or(s.IdleTimeout, s.Window)
	s.WakeTimeout = cmp.Or(s.WakeTimeout, 30*time.Minute)
	s.HeartbeatHoldTimeout = cmp.Or(s.HoldTimeout, s.WakeTimeout)
	// Node's fetch gives up on a response after five minutes.
	s.HoldTimeout = cmp.Or(s.HoldTimeout, 4*time.Minute+30*time.Second)
	s.MaxHeld = cmp.Or(s.MaxHeld, 1000)
}

// UnknownKey says that key is none of the known ones, and which it resembles.
func UnknownKey(key string, known []string) error {
	if near := Closest(key, slices.Values(known)); len(near) > 0 {
		return fmt.Errorf("unknown key; did you mean %s?", near[0])
	}
	return fmt.Errorf("unknown key; the keys are %s", strings.Join(known, ", "))
}

// SharedDifferences returns the keys that variants of one model share, and on
// which s and other differ.
func (s *Settings) SharedDifferences(other *Settings) []string {
	var keys []string
	for key, same := range map[string]bool{
		"aliases":        slices.Equal(s.Aliases, other.Aliases),
		"hosts":          slices.Equal(s.Hosts, other.Hosts),
		"pathPrefix":     s.PathPrefix == other.PathPrefix && s.StripPrefix == other.StripPrefix,
		"window":         s.Window == other.Window,
		"idleTimeout":    s.IdleTimeout == other.IdleTimeout,
		"wakeTimeout":    s.WakeTimeout == other.WakeTimeout,
		"holdTimeout":    s.HoldTimeout == other.HoldTimeout,
		"maxHeld":        s.MaxHeld == other.MaxHeld,
		"heartbeatAfter": s.HeartbeatAfter == other.HeartbeatAfter,
		"fallbackModel":  s.FallbackModel == other.FallbackModel && s.FallbackAfter == other.FallbackAfter,
	} {
		if !same {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
