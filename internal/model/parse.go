package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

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

// Into returns a function that stores what parse reads, or on an error leaves target as it was.
func Into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		if err == nil {
			*target = value
		}
		return err
	}
}

// setters returns, for each key, the function that stores its value in s.
func (s *Settings) setters() map[string]func(string) error {
	return map[string]func(string) error{
		"model":             Into(&s.Model, ParseName),
		"aliases":           Into(&s.Aliases, parseNames),
		"renamedAliases":    Into(&s.RenamedAliases, parseNames),
		"servedName":        Into(&s.ServedName, ParseName),
		"via":               Into(&s.ViaService, parseEither("pods", "service")),
		"service":           Into(&s.Service, ParseLabel),
		"port":              Into(&s.Port, ParseLabel),
		"readinessPath":     Into(&s.ReadinessPath, parsePath),
		"contextLength":     Into(&s.ContextLength, ParseCount),
		"window":            Into(&s.Window, ParseWindow),
		"capacityRPS":       Into(&s.CapacityRPS, ParsePositive),
		"targetTTFT":        Into(&s.TargetTTFT, parseTarget),
		"targetTPOT":        Into(&s.TargetTPOT, parseTarget),
		"minReplicasOnWake": Into(&s.MinReplicasOnWake, ParseCount),
		"maxReplicas":       Into(&s.MaxReplicas, ParseCount),
		"idleTimeout":       Into(&s.IdleTimeout, ParseTimeout),
		"wakeTimeout":       Into(&s.WakeTimeout, ParseTimeout),
		"holdTimeout":       Into(&s.HoldTimeout, ParseTimeout),
		"maxHeld":           Into(&s.MaxHeld, ParseCount),
		"heartbeatAfter":    Into(&s.HeartbeatAfter, ParseDuration),
		"maxConcurrency":    Into(&s.MaxConcurrency, ParseCount),
		"affinity":          Into(&s.PrefixAffinity, parseEither("none", "prefix")),
		"fallbackModel":     Into(&s.FallbackModel, ParseName),
		"hosts":             Into(&s.Hosts, parseHosts),
		"routes":            Into(&s.Routes, parseRoutes),
		"stripPrefix":       Into(&s.StripPrefix, ParseBool),
		"podMetric":         Into(&s.PodMetric, parseMetricName),
		"podMetricTarget":   Into(&s.PodMetricTarget, parseQuantity),
		"pool":              Into(&s.Pool, ParseLabel),
		"gpus":              Into(&s.GPUs, ParseGPUs),
		"priority":          Into(&s.Priority, parsePriority),
		"minStay":           Into(&s.MinStay, ParseDuration),
		"maxWait":           Into(&s.MaxWait, ParseDuration),
		"drainTimeout":      Into(&s.DrainTimeout, ParseDuration),
		"park":              Into(&s.Park, parseParkMethod),
		"parkedGPUs":        Into(&s.ParkedGPUs, parseParkedGPUs),
		"follows":           Into(&s.Follows, ParseName),
		"minRatio":          Into(&s.MinRatio, ParsePositive),
		"maxRatio":          Into(&s.MaxRatio, ParsePositive),
		"fallbackRemote":    Into(&s.FallbackRemote, ParseLabel),
		"fallbackAfter":     Into(&s.FallbackAfter, ParseDuration),

		// These may be zero, so each has a flag that says it is set.
		"pathPrefix": func(text string) (err error) {
			s.PathPrefix, err = parsePrefix(text)
			s.Routed = err == nil
			return err
		},
		"cost":          s.shareBy(SharedByCost, &s.Cost),
		"trafficWeight": s.shareBy(SharedByWeight, &s.TrafficWeight),
	}
}

func (s *Settings) shareBy(sharing Sharing, target *float64) func(string) error {
	return func(text string) error {
		value, err := parseAmount(text)
		switch {
		case err != nil:
			return err
		case s.Sharing != Unshared:
			return fmt.Errorf("cannot be mixed with %s; remove one of them", s.Sharing)
		}
		s.Sharing = sharing
		*target = value
		return nil
	}
}

// Keys returns the name of every setting, sorted.
func Keys() []string { return slices.Sorted(maps.Keys(new(Settings).setters())) }

// Parse reads a model's settings. Any error is a SettingErrors. Even then the
// settings are usable: a bad key keeps its default.
func Parse(values map[string]string, target Target, defaults Defaults) (Settings, error) {
	if len(defaults.Overrides) > 0 {
		values = maps.Collect(maps.All(values))
		maps.Copy(values, defaults.Overrides)
	}
	// These defaults are set first, since zero overrides them.
	s := Settings{
		HeartbeatAfter: 20 * time.Second,
		GPUs:           OneGPU,
		MinStay:        -1,
		MaxWait:        time.Minute,
		DrainTimeout:   10 * time.Minute,
	}
	var errs SettingErrors
	reject := func(key string, err error) { errs = append(errs, &SettingError{key, values[key], err}) }

	setters := s.setters()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		set, known := setters[key]
		var err error
		switch needed := prerequisites[key]; {
		case !known:
			err = UnknownKey(key, Keys())
		case needed != "" && values[needed] == "":
			err = fmt.Errorf("has no effect without %s", needed)
		case key == "fallbackAfter" && values["fallbackModel"]+values["fallbackRemote"] == "":
			err = errors.New("has no effect without fallbackModel or fallbackRemote")
		case values["follows"] != "" && IsTrafficKey(key):
			err = errors.New("has no effect with follows, as such a role takes no traffic")
		default:
			err = set(strings.TrimSpace(values[key]))
		}
		if err != nil {
			reject(key, err)
		}
	}
	s.crossCheck(target, defaults, reject)
	s.fillDefaults(target, defaults)
	if _, stated := values["gpus"]; stated && !s.HasGPUs() {
		reject("gpus", errors.New("has no effect on a plain service without pool"))
	}
	s.checkPark(reject)
	s.checkTargets(defaults, reject)
	if errs != nil {
		return s, errs
	}
	return s, nil
}

// prerequisites lists, for a key, another without which it has no effect.
var prerequisites = map[string]string{
	"stripPrefix":     "pathPrefix",
	"priority":        "pool",
	"minStay":         "pool",
	"maxWait":         "pool",
	"park":            "pool",
	"parkedGPUs":      "park",
	"minRatio":        "follows",
	"maxRatio":        "follows",
	"podMetric":       "podMetricTarget",
	"podMetricTarget": "podMetric",
}

// trafficKeys make no sense on a role that follows another.
var trafficKeys = []string{
	"aliases", "renamedAliases", "servedName", "hosts", "pathPrefix", "routes",
	"fallbackModel", "fallbackRemote", "cost", "trafficWeight",
	"maxConcurrency", "contextLength", "affinity", "park",
}

// IsTrafficKey reports whether a setting is only for a workload that takes requests.
func IsTrafficKey(key string) bool { return slices.Contains(trafficKeys, key) }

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
	if name := s.FallbackModel; name != "" && (name == cmp.Or(s.Model, target.Name) || slices.Contains(slices.Concat(s.Aliases, s.RenamedAliases), name)) {
		reject("fallbackModel", errors.New("names this model itself"))
		s.FallbackModel = ""
	}
	if i := slices.IndexFunc(s.RenamedAliases, func(name string) bool { return slices.Contains(s.Aliases, name) }); i >= 0 {
		reject("renamedAliases", fmt.Errorf("%q is in aliases too, which are not renamed", s.RenamedAliases[i]))
		s.RenamedAliases = nil
	}
	if s.PrefixAffinity && s.ViaService {
		reject("affinity", errors.New("has no effect with via: service, as the Service then picks the pod"))
		s.PrefixAffinity = false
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

// statesModel reports whether the user has set anything that only a model server has.
func (s *Settings) statesModel() bool {
	named := s.Model != "" || s.ServedName != "" || len(s.Aliases)+len(s.RenamedAliases) > 0
	return named || s.ContextLength > 0 || len(s.Routes) > 0 || s.Park != ""
}

func (s *Settings) fillDefaults(target Target, defaults Defaults) {
	if s.Model == "" && target.Model != "" {
		s.Model, s.Aliases = target.Model, append(s.Aliases, target.Name)
	}
	s.Routed = s.Routed || len(s.Hosts) > 0
	s.Plain = s.Routed && !s.statesModel()
	s.Model = cmp.Or(s.Model, target.Name)
	s.RenamedAliases = slices.DeleteFunc(s.RenamedAliases, func(alias string) bool { return alias == s.Model })
	s.Aliases = slices.DeleteFunc(s.Aliases, func(alias string) bool { return alias == s.Model || slices.Contains(s.RenamedAliases, alias) })
	s.Service = cmp.Or(s.Service, target.Name)
	s.EarlyRelease = s.ReadinessPath != ""
	s.ReadinessPath = cmp.Or(s.ReadinessPath, "/health")
	s.Window = cmp.Or(s.Window, defaults.Window)
	s.CountOnly = defaults.CountOnly
	s.chooseCapacity(defaults)
	s.MaxReplicas = cmp.Or(s.MaxReplicas, target.MaxReplicaCount, defaults.MaxReplicas)
	s.MinReplicasOnWake = min(cmp.Or(s.MinReplicasOnWake, defaults.MinReplicasOnWake), s.MaxReplicas)
	s.MinActiveCount = min(target.MinReplicaCount, s.MaxReplicas)
	// Only 0 has an effect: from any other count, the HPA goes back to the minimum.
	if idle := target.IdleReplicaCount; idle == nil || *idle > 0 {
		s.MinReplicaCount = s.MinActiveCount
	}
	s.MinReplicasOnWake = max(s.MinReplicasOnWake, s.FirstReplicas())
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
