package demo

import "time"

// A Script says which models exist and what traffic they get.
type Script struct {
	Models []Model
	// Pools has the number of GPUs in each pool.
	Pools map[string]int
	// Steps make up one cycle.
	Steps []Step
	// Spare names the model that the viewer is invited to ask for.
	Spare string
	// PollInterval stands for both KEDA's pollingInterval and the HPA's period.
	PollInterval time.Duration
	// Patience is how long a step may take in a run that has to end.
	Patience time.Duration
}

// A Model is a simulated workload with its settings.
type Model struct {
	Name          string
	LoadTime      time.Duration
	TokenInterval time.Duration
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
	// Linger keeps the step going once its goal is met, for the viewer to read.
	Linger time.Duration
}

// Tour takes a model from 0 to 1 to 3 replicas and back, and then swaps two others
// on one GPU.
func Tour(beat time.Duration) Script {
	model := func(name string, loadTime time.Duration, pooled bool) Model {
		settings := map[string]any{"window": (4 * beat).String(), "capacityRPS": 2 / beat.Seconds(), "maxReplicas": 4}
		if pooled {
			settings["pool"], settings["minStay"], settings["maxWait"] = "shared", (2 * beat).String(), (4 * beat).String()
		}
		return Model{Name: name, LoadTime: loadTime, TokenInterval: beat / 25, Settings: settings}
	}
	return Script{
		Models: []Model{model("llama", 3*beat, false), model("qwen", 2*beat, true), model("mistral", 3*beat, true)},
		Pools:  map[string]int{"shared": 1},
		Steps: []Step{{
			Caption: "llama sleeps, and costs nothing. qwen and mistral share one GPU.",
			Goal:    map[string]int{"llama": 0},
			Linger:  beat,
		}, {
			Caption: "A request for llama is held while its first replica loads.",
			Traffic: map[string]time.Duration{"llama": 4 * beat},
			Goal:    map[string]int{"llama": 1},
			Linger:  3 * beat / 2,
		}, {
			Caption: "Load takes llama to three replicas. A trickle wakes qwen.",
			Traffic: map[string]time.Duration{"llama": beat / 5, "qwen": 2 * beat},
			Goal:    map[string]int{"llama": 3, "qwen": 1},
			Linger:  2 * beat,
		}, {
			Caption: "The traffic stops. llama goes back to sleep; qwen stays, as no one needs its GPU.",
			Goal:    map[string]int{"llama": 0},
			Linger:  2 * beat,
		}, {
			Caption: "A request for mistral needs that GPU, so qwen gives way.",
			Traffic: map[string]time.Duration{"mistral": 8 * beat},
			Goal:    map[string]int{"qwen": 0, "mistral": 1},
			Linger:  2 * beat,
		}},
		Spare:        "mistral",
		PollInterval: beat / 2,
		Patience:     time.Minute,
	}
}
