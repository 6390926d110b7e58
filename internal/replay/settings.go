package replay

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

// A setting is a key, and each value that it has in some model or some choice of a sweep.
type setting struct {
	key    string
	values []string
}

type settings []setting

// add leaves out an empty value.
func (s *settings) add(key, value string) {
	switch i := slices.IndexFunc(*s, func(x setting) bool { return x.key == key }); {
	case value == "":
	case i < 0:
		*s = append(*s, setting{key, []string{value}})
	case !slices.Contains((*s)[i].values, value):
		(*s)[i].values = append((*s)[i].values, value)
	}
}

func (s settings) String() string {
	texts := make([]string, len(s))
	for i, x := range s {
		texts[i] = x.key + "=" + abridge(x.values, "|")
	}
	return strings.Join(texts, ", ")
}

// shownSettings weigh most in a result, so a report has them even at their defaults.
var shownSettings = []struct {
	key   string
	value func(*model.Settings) string
}{
	{"maxConcurrency", func(s *model.Settings) string { return cmp.Or(nonzero(s.MaxConcurrency), "unlimited") }},
	{"capacityRPS", func(s *model.Settings) string {
		if s.CapacityRPS == 0 {
			return ""
		}
		return strconv.FormatFloat(s.CapacityRPS, 'f', -1, 64)
	}},
	{"targetTTFT", func(s *model.Settings) string { return nonzeroTime(s.TargetTTFT) }},
	{"targetTPOT", func(s *model.Settings) string { return nonzeroTime(s.TargetTPOT) }},
	{"affinity", func(s *model.Settings) string {
		if !s.PrefixAffinity {
			return ""
		}
		return "prefix"
	}},
	{"park", func(s *model.Settings) string { return string(s.Park) }},
	{"minReplicaCount", func(s *model.Settings) string { return nonzero(max(s.MinReplicaCount, s.MinActiveCount)) }},
	{"idleReplicaCount", func(s *model.Settings) string {
		if s.MinActiveCount <= s.MinReplicaCount {
			return ""
		}
		return strconv.Itoa(s.MinReplicaCount)
	}},
	{"minReplicas", func(s *model.Settings) string { return nonzero(s.MinReplicas) }},
	{"maxReplicas", func(s *model.Settings) string { return strconv.Itoa(s.MaxReplicas) }},
	{"gpus", func(s *model.Settings) string { return s.GPUs.String() }},
	{"window", func(s *model.Settings) string { return brief(s.Window) }},
	{"idleTimeout", func(s *model.Settings) string {
		if s.Resident && s.Pool != "" {
			return "none"
		}
		return brief(s.IdleTimeout)
	}},
	{"holdTimeout", func(s *model.Settings) string { return brief(s.HoldTimeout) }},
}

// settingsOf returns what the replays ran under: the models' settings, the
// timers of KEDA and the HPA, and the cluster.
func (q Question) settingsOf(configs []sim.Config) (models, timers, cluster settings) {
	overrides := q.Setup.settings
	hasKEDA := false
	for _, cfg := range configs {
		for _, entry := range cfg.Content.Entries {
			for _, shown := range shownSettings {
				models.add(shown.key, shown.value(&entry.Settings))
			}
			if entry.Command != nil {
				timers.add("keda", "none")
				continue
			}
			for _, t := range Timers {
				timers.add(t.Name, brief(*t.field(new(cfg.Timers[entry.Ref]))))
			}
			hasKEDA = true
		}
		cluster.add(loadTime, brief(cfg.LoadTime))
		for _, pool := range cfg.Content.Pools {
			cluster.add(poolPrefix+pool.Name, pool.GPUs.String())
		}
		if parks(cfg) {
			for _, pool := range cfg.Content.Pools {
				cluster.add("maxParked", strconv.Itoa(pool.MaxParked))
			}
			cluster.add("park-time", brief(cfg.ParkTime))
			cluster.add("unpark-time", brief(cfg.UnparkTime))
		}
	}
	shown := slices.Clone(models)
	addOther := func(key string, values ...string) {
		if !slices.ContainsFunc(slices.Concat(shown, timers, cluster), func(s setting) bool { return s.key == key }) {
			models = append(models, setting{key, values})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		if key != q.Sweep.Key {
			addOther(key, overrides[key])
		}
	}
	if q.Sweep.Key != "" {
		addOther(q.Sweep.Key, q.Sweep.Values...)
	}
	gpus := "unlimited"
	if q.Setup.GPUs > 0 {
		gpus = q.Setup.GPUs.String()
	}
	cluster.add("gpus", gpus)
	if q.Setup.Engine != nil {
		cluster.add("engine", q.Setup.Engine.String())
	}
	cluster.add("activators", nonzero(q.Setup.Activators))
	cluster.add("direct-scale", strconv.FormatBool(hasKEDA && q.Setup.DirectScale))
	cluster.add("direct-scale-down", strconv.FormatBool(hasKEDA && q.Setup.DirectScaleDown))
	return models, timers, cluster
}

// unlimitedModels returns the names of the models whose pods take any number of requests.
func unlimitedModels(configs []sim.Config) []string {
	names := map[string]bool{}
	for _, cfg := range configs {
		for _, entry := range cfg.Content.Entries {
			if s := &entry.Settings; s.MaxConcurrency == 0 && s.Follows == "" && cfg.Engine == nil {
				names[s.Model] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func nonzero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func nonzeroTime(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return brief(d)
}
