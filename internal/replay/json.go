package replay

import (
	"encoding/json"
	"io"

	"github.com/rouse-scaler/rouse/internal/replay/sim"
)

// These types are a published format, so they are kept apart from the engine's.

type resultJSON struct {
	Value           string      `json:"value,omitempty"`
	DurationSeconds float64     `json:"durationSeconds"`
	Total           outcomeJSON `json:"total"`
	Models          []modelJSON `json:"models"`
}

type modelJSON struct {
	Namespace string `json:"namespace"`
	Model     string `json:"model"`
	outcomeJSON
}

type outcomeJSON struct {
	Requests       int      `json:"requests"`
	GPUHours       float64  `json:"gpuHours"`
	ReplicaSeconds float64  `json:"replicaSeconds"`
	Wakes          int      `json:"wakes"`
	Waited         int      `json:"waited"`
	WaitedShare    float64  `json:"waitedShare"`
	WaitSeconds    waitJSON `json:"waitSeconds"`
	Failed         int      `json:"failed"`
}

type waitJSON struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	Max  float64 `json:"max"`
}

type sweepJSON struct {
	Key               string       `json:"key"`
	AcceptWaitSeconds float64      `json:"acceptWaitSeconds"`
	Best              *string      `json:"best"`
	Choices           []resultJSON `json:"choices"`
}

// WriteJSON writes the report for a program.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	if !r.swept() {
		return encoder.Encode(newResultJSON(r.choices[0]))
	}
	sweep := sweepJSON{Key: r.question.Sweep.Key, AcceptWaitSeconds: r.question.AcceptWait.Seconds()}
	if best := r.best(); best != nil {
		sweep.Best = &best.value
	}
	for _, c := range r.choices {
		sweep.Choices = append(sweep.Choices, newResultJSON(c))
	}
	return encoder.Encode(sweep)
}

func newResultJSON(c choice) resultJSON {
	result := resultJSON{Value: c.value, DurationSeconds: c.Duration.Seconds(), Total: newOutcomeJSON(c.Total)}
	for _, m := range c.Models {
		result.Models = append(result.Models, modelJSON{m.Model.Namespace, m.Model.Name, newOutcomeJSON(m.Outcome)})
	}
	return result
}

func newOutcomeJSON(o sim.Outcome) outcomeJSON {
	return outcomeJSON{
		Requests: o.Requests, GPUHours: o.GPUHours, ReplicaSeconds: o.ReplicaSeconds, Wakes: o.Wakes,
		Waited: o.Waited, WaitedShare: waitedShare(o), Failed: o.Failed,
		WaitSeconds: waitJSON{o.Mean.Seconds(), o.P50.Seconds(), o.P95.Seconds(), o.P99.Seconds(), o.Max.Seconds()},
	}
}
