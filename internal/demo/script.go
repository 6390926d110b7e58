package demo

import "time"

// A Script says which models exist and what traffic they get.
type Script struct {
	Models []Model
	// Steps make up one cycle, which ends as it began.
	Steps []Step
	// Spare names a model that no step uses. It is the viewer's to wake.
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

// Tour takes a model from 0 to 1 to 3 replicas and back, in some 22 beats.
func Tour(beat time.Duration) Script {
	model := func(name string, loadTime time.Duration) Model {
		return Model{Name: name, LoadTime: loadTime, TokenInterval: beat / 25, Settings: map[string]any{
			"window": (4 * beat).String(), "capacityRPS": 2 / beat.Seconds(), "maxReplicas": 4,
		}}
	}
	return Script{
		Models: []Model{model("llama", 3*beat), model("qwen", 2*beat), model("mistral", 3*beat)},
		Steps: []Step{{
			Caption: "Nothing runs, and nothing costs.",
			Goal:    map[string]int{"llama": 0, "qwen": 0},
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
			Caption: "The traffic stops, and both go back to sleep.",
			Goal:    map[string]int{"llama": 0, "qwen": 0},
		}},
		Spare:        "mistral",
		PollInterval: beat / 2,
		Patience:     time.Minute,
	}
}
