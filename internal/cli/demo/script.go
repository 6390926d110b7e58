package demo

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

// A Script says which models exist and what traffic they get.
type Script struct {
	Models []Model
	// Pools has the number of GPUs in each pool.
	Pools map[string]int
	// Steps make up one cycle.
	Steps []Step
	// SuggestedModel names the model that the viewer is invited to ask for.
	SuggestedModel string
	// PollInterval stands for both KEDA's pollingInterval and the HPA's period.
	PollInterval time.Duration
	// StepTimeout is how long a step may take if Config.Once is set.
	StepTimeout time.Duration
}

// A Model is a simulated workload with its settings.
type Model struct {
	Name     string
	LoadTime time.Duration
	Shape    batching.Shape
	// SleepMode is set if it can be parked.
	SleepMode *fakemodel.SleepMode
	// Settings are those of an entry in the model file.
	Settings map[string]any
}

// A Step sends traffic until the models have reacted to it. It waits for an
// outcome and not for a time, so a slow machine only makes it longer.
type Step struct {
	Caption string
	// Traffic is the time between requests, by model.
	Traffic map[string]time.Duration
	// Goal is the number of replicas that must be wanted and ready, by model.
	Goal map[string]int
	// Parked, if set, is a model that must be parked too.
	Parked string
	// Pause keeps the step going once its goal is met, for the viewer to read.
	Pause time.Duration
}

// DefaultScript takes a model from 0 to 1 to 3 replicas and back, and swaps two others on
// one GPU by parking them. All its times are multiples of unit.
func DefaultScript(unit time.Duration) Script {
	model := func(name string, loadTime time.Duration, pooled bool) Model {
		settings := map[string]any{"window": (4 * unit).String(), "maxReplicas": 3}
		// A replica keeps up with about three requests in a unit. Rouse is not told so.
		shape := batching.Shape{Step: unit / 30, Request: unit / 250, Slots: 2}
		m := Model{Name: name, LoadTime: loadTime, Shape: shape, Settings: settings}
		if pooled {
			settings["park"], settings["gpus"], settings["parkedGPUs"] = "vllm", 0.9, 0.1
			m.SleepMode = &fakemodel.SleepMode{SleepTime: unit / 2, WakeTime: unit / 3}
			settings["pool"], settings["minStay"], settings["maxWait"] = "shared", (2 * unit).String(), (4 * unit).String()
		}
		return m
	}
	return Script{
		Models: []Model{model("llama", 3*unit, false), model("qwen", 2*unit, true), model("mistral", 3*unit, true)},
		Pools:  map[string]int{"shared": 1},
		Steps: []Step{{
			Caption: "llama sleeps, and costs nothing. qwen and mistral share one GPU.",
			Goal:    map[string]int{"llama": 0},
			Pause:   unit,
		}, {
			Caption: "A request for llama is held while its first replica loads.",
			Traffic: map[string]time.Duration{"llama": 4 * unit},
			Goal:    map[string]int{"llama": 1},
			Pause:   3 * unit / 2,
		}, {
			Caption: "Load fills llama. Rouse measures what it can take, and runs three. A trickle goes to qwen.",
			Traffic: map[string]time.Duration{"llama": unit / 7, "qwen": 2 * unit},
			Goal:    map[string]int{"llama": 3, "qwen": 1},
			Pause:   2 * unit,
		}, {
			Caption: "llama goes back to sleep. mistral needs the shared GPU, so qwen is parked.",
			Traffic: map[string]time.Duration{"mistral": 8 * unit},
			Goal:    map[string]int{"llama": 0, "mistral": 1},
			Parked:  "qwen",
			Pause:   2 * unit,
		}, {
			Caption: "qwen is asked for again. mistral is parked, and qwen is back without loading.",
			Traffic: map[string]time.Duration{"qwen": 8 * unit},
			Goal:    map[string]int{"qwen": 1},
			Parked:  "mistral",
			Pause:   2 * unit,
		}},
		SuggestedModel: "mistral",
		PollInterval:   unit / 2,
		StepTimeout:    time.Minute,
	}
}
