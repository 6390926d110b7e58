package replay

import (
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/replay/sim"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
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
	PodRequests []int `json:"podRequests,omitempty"`
	// These are what a replica was found to take.
	CapacityRPS float64 `json:"capacityRPS,omitempty"`
	AtOnce      float64 `json:"atOnce,omitempty"`
}

type outcomeJSON struct {
	Requests       int      `json:"requests"`
	GPUHours       float64  `json:"gpuHours"`
	ReplicaSeconds float64  `json:"replicaSeconds"`
	Wakes          int      `json:"wakes"`
	Unparks        int      `json:"unparks,omitempty"`
	Waited         int      `json:"waited"`
	WaitedShare    float64  `json:"waitedShare"`
	WaitSeconds    waitJSON `json:"waitSeconds"`
	Failed         int      `json:"failed"`
	Batch          int      `json:"batch,omitempty"`
	BatchGivenUp   int      `json:"batchGivenUp,omitempty"`
	TTFTSeconds    float64  `json:"ttftP90Seconds,omitempty"`
	TPOTSeconds    float64  `json:"tpotP90Seconds,omitempty"`
	*cacheJSON
}

type cacheJSON struct {
	PromptTokens int     `json:"promptTokens"`
	CachedTokens int     `json:"cachedTokens"`
	CachedShare  float64 `json:"cachedShare"`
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
	Ties              []string     `json:"ties"`
	Verdict           string       `json:"verdict"`
	Choices           []resultJSON `json:"choices"`
	basisJSON
}

type basisJSON struct {
	Input    inputJSON    `json:"input"`
	Settings settingsJSON `json:"settings"`
	Warnings []string     `json:"warnings"`
}

type inputJSON struct {
	Format       string            `json:"format"`
	Columns      []columnJSON      `json:"columns"`
	TokenSeconds *tokenSecondsJSON `json:"tokenSeconds,omitempty"`
	Untimed      int               `json:"untimed"`
	Lookups      int               `json:"lookups,omitempty"`
	Start        time.Time         `json:"start,omitzero"`
	SpanSeconds  float64           `json:"spanSeconds"`
	Models       []string          `json:"models"`
}

type columnJSON struct {
	Role       string `json:"role"`
	Name       string `json:"name"`
	Unit       string `json:"unit,omitempty"`
	UnitSource string `json:"unitSource,omitempty"`
	AtEnd      bool   `json:"atEnd,omitempty"`
}

type tokenSecondsJSON struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
}

type settingsJSON struct {
	Config  string              `json:"config,omitempty"`
	Models  map[string][]string `json:"models"`
	Timers  map[string][]string `json:"timers"`
	Cluster map[string][]string `json:"cluster"`
}

// WriteJSON writes the report for a program.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	if !r.swept() {
		return encoder.Encode(struct {
			resultJSON
			basisJSON
		}{newResultJSON(r.choices[0]), r.basisJSON()})
	}
	v := r.verdict()
	sweep := sweepJSON{
		Key: r.question.Sweep.Key, AcceptWaitSeconds: r.question.AcceptWait.Seconds(),
		Ties: values(v.ties), Verdict: strings.Join(r.Verdict(), " "), basisJSON: r.basisJSON(),
	}
	if v.best != nil {
		sweep.Best = &v.best.value
	}
	for _, c := range r.choices {
		sweep.Choices = append(sweep.Choices, newResultJSON(c))
	}
	return encoder.Encode(sweep)
}

func (r *Report) basisJSON() basisJSON {
	reading := &r.trace.Reading
	input := inputJSON{
		Format: reading.Format, Untimed: reading.Untimed, Lookups: reading.Lookups,
		Start: r.trace.Start, SpanSeconds: r.trace.Span().Seconds(), Models: r.trace.Models,
	}
	for _, c := range reading.Columns {
		input.Columns = append(input.Columns, columnJSON{c.Role, c.Name, c.Unit.Symbol(), string(c.Source), c.AtEnd})
	}
	if each := reading.TokenTime; each != (trace.TokenTime{}) {
		input.TokenSeconds = &tokenSecondsJSON{each.Input.Seconds(), each.Output.Seconds()}
	}
	byKey := func(list settings) map[string][]string {
		m := map[string][]string{}
		for _, s := range list {
			m[s.key] = s.values
		}
		return m
	}
	return basisJSON{input, settingsJSON{r.question.Setup.Config.Name, byKey(r.models), byKey(r.timers), byKey(r.cluster)}, r.Warnings()}
}

func newResultJSON(c choice) resultJSON {
	result := resultJSON{Value: c.value, DurationSeconds: c.Duration.Seconds(), Total: newOutcomeJSON(c.Total)}
	for _, m := range c.Models {
		if m.PromptTokens == 0 {
			m.PodRequests = nil // It is long, and only of interest beside the cache's figures.
		}
		result.Models = append(result.Models, modelJSON{
			Namespace:   m.Model.Namespace,
			Model:       m.Model.Name,
			outcomeJSON: newOutcomeJSON(m.Outcome),
			PodRequests: m.PodRequests,
			CapacityRPS: m.Capacity.RPS,
			AtOnce:      m.Capacity.AtOnce,
		})
	}
	return result
}

func newOutcomeJSON(o sim.Outcome) outcomeJSON {
	var cache *cacheJSON
	if o.PromptTokens > 0 {
		cache = &cacheJSON{o.PromptTokens, o.CachedTokens, cachedShare(o)}
	}
	return outcomeJSON{
		Requests: o.Requests, GPUHours: o.GPUHours, ReplicaSeconds: o.ReplicaSeconds, Wakes: o.Wakes, Unparks: o.Unparks,
		Waited: o.Waited, WaitedShare: waitedShare(o), Failed: o.Failed, cacheJSON: cache,
		Batch: o.Batch, BatchGivenUp: o.BatchGivenUp,
		TTFTSeconds: o.TTFT.Seconds(), TPOTSeconds: o.TPOT.Seconds(),
		WaitSeconds: waitJSON{o.Mean.Seconds(), o.P50.Seconds(), o.P95.Seconds(), o.P99.Seconds(), o.Max.Seconds()},
	}
}
