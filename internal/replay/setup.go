// Package replay asks what a log of requests would have cost under given
// settings. It sets up replays, sweeps a setting, and writes the answer.
package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

// stopTime is about what a model server takes to exit and free its GPUs.
const stopTime = 5 * time.Second

// defaultParkTime is about what vLLM takes to park or unpark a model of middling size.
const defaultParkTime = 2 * time.Second

// A Setup is the cluster that the user describes.
type Setup struct {
	// Config is a model file or ScaledObjects. If its name is empty, each name
	// in the trace is a model, and all join the pool if there is just one.
	Config   File
	Pools    model.Pools
	LoadTime time.Duration
	GPUs     model.GPUs // Zero is no limit.
	// ParkTime and UnparkTime are nil for the default.
	ParkTime, UnparkTime *time.Duration
	// These are as in sim.Config.
	Activators, CacheTokens int
	Engine                  *batching.Shape
	// These stand for the flags of a scaler.
	DirectScale, DirectScaleDown bool
	// DirectStated is set if the user has chosen either.
	DirectStated bool

	// These override what Config says, for all models.
	settings map[string]string
	timers   map[string]time.Duration
	resized  model.Pool
}

// A File is a file's content, and a name for it in messages.
type File struct {
	Name string
	Data []byte
}

// A Timer is one of KEDA's or the HPA's, which a Setup can override.
type Timer struct {
	Name, Usage string
	parse       func(string) (time.Duration, error)
	field       func(*sim.Timers) *time.Duration
}

// Timers lists them all.
var Timers = []Timer{
	{"polling-interval", "KEDA's pollingInterval (default 30s)",
		parsePeriod, func(t *sim.Timers) *time.Duration { return &t.Poll }},
	{"cooldown-period", "KEDA's cooldownPeriod (default 5m)",
		model.ParseDuration, func(t *sim.Timers) *time.Duration { return &t.Cooldown }},
	{"hpa-stabilization", "the HPA's window for scaling down (default 5m)",
		model.ParseDuration, func(t *sim.Timers) *time.Duration { return &t.Stabilization }},
	{"hpa-sync", "the HPA's sync period (default 15s)",
		parsePeriod, func(t *sim.Timers) *time.Duration { return &t.Sync }},
}

func parsePeriod(text string) (time.Duration, error) {
	d, err := model.ParseDuration(text)
	if err == nil && d < time.Second {
		return 0, errors.New("must be at least 1s")
	}
	return d, err
}

// ParseActivators reads their number, which is bounded since each has state for every model.
func ParseActivators(text string) (int, error) {
	n, err := model.ParseCount(text)
	if err == nil && n > 100 {
		return 0, errors.New("must be at most 100")
	}
	return n, err
}

// SetTimer overrides a timer for all models.
func (s *Setup) SetTimer(t Timer, text string) error {
	d, err := t.parse(text)
	if err == nil {
		s.timers = with(s.timers, t.Name, d)
	}
	return err
}

// elsewhere says how to give what looks like a setting, but is KEDA's or the HPA's.
var elsewhere = map[string]string{
	"pollingInterval":            "--polling-interval",
	"cooldownPeriod":             "--cooldown-period",
	"stabilizationWindowSeconds": "--hpa-stabilization",
	"maxReplicaCount":            "--set maxReplicas",
	"minReplicaCount":            "a ScaledObject in --config",
	"idleReplicaCount":           "a ScaledObject in --config",
}

// Set overrides a setting for all models, from "key=value". The value is
// checked later, with each model's other settings.
func (s *Setup) Set(text string) error {
	key, value, ok := strings.Cut(text, "=")
	switch {
	case !ok:
		return errors.New("want key=value, such as idleTimeout=5m")
	case elsewhere[key] != "":
		return fmt.Errorf("%s is not one of Rouse's settings; use %s", key, elsewhere[key])
	case !slices.Contains(model.Keys(), key):
		return model.UnknownKey(key, model.Keys())
	}
	s.settings = with(s.settings, key, value)
	return nil
}

// AddPools adds the pools in a comma list.
func (s *Setup) AddPools(text string) (err error) {
	s.Pools, err = s.Pools.With(text)
	return err
}

// with leaves m as it is, so that copies of a Setup stay apart.
func with[V any](m map[string]V, key string, value V) map[string]V {
	next := map[string]V{}
	maps.Copy(next, m)
	next[key] = value
	return next
}

// build returns the cluster for a trace that has these names.
func (s Setup) build(names []string) (sim.Config, error) {
	cfg := sim.Config{
		LoadTime: s.LoadTime, StopTime: stopTime, GPUs: s.GPUs, DirectScale: s.DirectScale,
		ParkTime: *cmp.Or(s.ParkTime, new(defaultParkTime)), UnparkTime: *cmp.Or(s.UnparkTime, new(defaultParkTime)),
		Activators: s.Activators, CacheTokens: s.CacheTokens, Timers: map[model.Ref]sim.Timers{},
	}
	cfg.Engine = s.Engine
	if s.Engine == nil && s.settings["targetTTFT"]+s.settings["targetTPOT"] != "" {
		return cfg, errors.New("a target has no effect without --engine, as pods then never slow")
	}
	err := s.define(&cfg, names)
	if bad := firstSettingError(err); bad != nil && s.settings[bad.Key] == bad.Value && bad.Value != "" {
		return cfg, bad // It is on no line of the file, and would repeat for each model.
	} else if err != nil {
		return cfg, err
	}
	if (s.ParkTime != nil || s.UnparkTime != nil) && !parks(cfg) {
		return cfg, errors.New("--park-time and --unpark-time have no effect, as no model has park; --set park=vllm gives it to all")
	}
	for i, spec := range cfg.Content.Entries {
		if spec.Command != nil {
			if len(s.timers) > 0 || s.DirectStated {
				return cfg, fmt.Errorf("%s is for rouse serve, which has no KEDA and no HPA; their timers, --direct-scale and --direct-scale-down have no effect", s.Config.Name)
			}
			cfg.Timers[spec.Ref] = sim.Timers{}
			continue
		}
		timers, stated := cfg.Timers[spec.Ref]
		if !stated {
			timers = sim.DefaultTimers
			if s.DirectScaleDown {
				cfg.Content.Entries[i].Scale.Down = model.ScaleDown{ToZero: true, Some: model.ByCost}
			} else if spec.Settings.Pool != "" {
				timers.Timers = scaledobject.PoolTimers
			}
		}
		for _, t := range Timers {
			if d, ok := s.timers[t.Name]; ok {
				*t.field(&timers) = d
			}
		}
		cfg.Timers[spec.Ref] = timers
	}
	return cfg, check(cfg)
}

func firstSettingError(err error) *model.SettingError {
	if errs, ok := errors.AsType[model.SettingErrors](err); ok {
		return errs[0]
	}
	bad, _ := errors.AsType[*model.SettingError](err)
	return bad
}

// define fills in the models and pools, and the timers that the config states.
func (s Setup) define(cfg *sim.Config, names []string) (err error) {
	defaults := model.StandardDefaults
	defaults.Overrides, defaults.Pools, defaults.DirectScaleDown = s.settings, s.Pools, s.DirectScaleDown
	switch {
	case s.Config.Name == "":
		defaults.Pools = s.resize(s.Pools)
		cfg.Content, err = modelsNamed(names, defaults)
		return err
	case isManifest(s.Config.Data):
		defaults.Pools = s.resize(s.Pools)
		err = readScaledObjects(cfg, s.Config.Data, defaults)
	default:
		cfg.Content, err = file.Parse(s.Config.Data, file.DefaultsFor(s.Config.Data, defaults))
		cfg.Content.Pools = s.resize(cfg.Content.Pools)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Config.Name, err)
	}
	return nil
}

// resize returns the pools, with the one that a sweep tries at its size.
func (s Setup) resize(pools model.Pools) model.Pools {
	pools = slices.Clone(pools)
	if i := slices.IndexFunc(pools, func(p model.Pool) bool { return p.Name == s.resized.Name }); i >= 0 {
		pools[i].GPUs = s.resized.GPUs
	} else if s.resized.Name != "" {
		pools = append(pools, model.Pool{Name: s.resized.Name, GPUs: s.resized.GPUs, MaxParked: model.DefaultMaxParked})
	}
	return pools
}

func modelsNamed(names []string, defaults model.Defaults) (catalog.Content, error) {
	content := catalog.Content{Pools: defaults.Pools}
	values := map[string]string{}
	if len(defaults.Pools) == 1 {
		values["pool"] = defaults.Pools[0].Name
	}
	for _, name := range names {
		ref := model.Ref{Namespace: "default", Name: cmp.Or(name, unnamed)}
		settings, err := model.Parse(values, model.Target{Namespace: ref.Namespace, Name: ref.Name}, defaults)
		if err != nil {
			return content, err
		}
		content.Entries = append(content.Entries, catalog.Entry{Spec: catalog.Spec{Ref: ref, Settings: settings}})
	}
	return content, nil
}

// check rejects a cluster whose replay would mislead.
func check(cfg sim.Config) error {
	for _, spec := range cfg.Content.Entries {
		need := spec.Settings.GPUs
		if pool, ok := cfg.Content.Pools.Find(spec.Settings.Pool); ok && need > pool.GPUs {
			return fmt.Errorf("a replica of %s needs %v GPUs, and pool %s has %v", spec.Ref.Name, need, pool.Name, pool.GPUs)
		}
		if cfg.GPUs > 0 && need > cfg.GPUs {
			return fmt.Errorf("a replica of %s needs %v GPUs, and the cluster has %v", spec.Ref.Name, need, cfg.GPUs)
		}
	}
	if pools := cfg.Content.Pools; len(pools) > 0 && !slices.ContainsFunc(pools, func(p model.Pool) bool { return inUse(cfg, p.Name) }) {
		return fmt.Errorf("no model is in a pool; --set pool=%s puts them all in that one", pools[0].Name)
	}
	return nil
}

func inUse(cfg sim.Config, pool string) bool {
	return slices.ContainsFunc(cfg.Content.Entries, func(s catalog.Entry) bool { return s.Settings.Pool == pool })
}

func parks(cfg sim.Config) bool {
	return slices.ContainsFunc(cfg.Content.Entries, func(s catalog.Entry) bool { return s.Settings.Park != "" })
}

func (s Setup) parkWarnings(configs []sim.Config) (warnings []string) {
	var acrossCards, ollama bool
	for _, cfg := range configs {
		for _, e := range cfg.Content.Entries {
			if pool, _ := cfg.Content.Pools.Find(e.Settings.Pool); e.Settings.Park != "" && pool.MaxParked > 0 {
				acrossCards = acrossCards || pool.GPUs > max(e.Settings.GPUs, model.OneGPU)
				ollama = ollama || e.Settings.Park == model.ParkOllama
			}
		}
	}
	if acrossCards {
		warnings = append(warnings, "A parked model can wake only on its own card, but here it takes any in its pool, so the waits are too short. Give each card a pool of its own with --config.")
	}
	if ollama && s.UnparkTime == nil {
		warnings = append(warnings, "Ollama loads the weights again when it is unparked, so the waits are too short. Give the time that it takes with --unpark-time.")
	}
	return warnings
}
