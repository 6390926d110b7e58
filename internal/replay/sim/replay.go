// Package sim runs a log of requests through Rouse's own meter, queue, picker and
// autoscaler on a virtual clock, with a model of KEDA, the HPA and the pods
// around them.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// Config describes the cluster that a trace is sent to. Every model starts at
// zero replicas, or at its minReplicaCount.
type Config struct {
	// Content has the models and the pools. Their Status is ignored.
	Content catalog.Content
	// Timers are by object. One that is missing gets DefaultTimers.
	Timers map[model.Ref]Timers

	LoadTime time.Duration // From a pod's scheduling until it is ready.
	StopTime time.Duration // From a pod's last request until its GPUs are free.
	// ParkTime and UnparkTime are what a server takes for each, if its model has park.
	ParkTime, UnparkTime time.Duration
	// GPUs is what the cluster has; further pods stay Pending. Zero is no limit.
	GPUs        model.GPUs
	DirectScale bool
	// Activators each get a random part of the requests. Zero means one.
	Activators int
	// CacheTokens is the size of each pod's prefix cache. Zero means DefaultCacheTokens.
	CacheTokens int

	// Engine, if set, has pods slow under load. Requests then take their time by their tokens.
	Engine *batching.Shape

	// Points is the length of Result.Timeline.
	Points int
	// Progress, if set, is now and then told how many requests have been sent.
	Progress func(sent int)
}

// Timers are those of one ScaledObject and its HPA.
type Timers struct {
	scaledobject.Timers
	// Polled means a trigger of type external, which cannot push.
	Polled bool
	// Sync is the HPA's period. Zero means that there is neither KEDA nor an HPA:
	// the autoscaler's number is applied as it is.
	Sync time.Duration
	// QuickScaleUp lifts the HPA's limit, of about doubling at each sync.
	QuickScaleUp bool
}

// DefaultTimers are KEDA's and the HPA's defaults, with a push trigger.
var DefaultTimers = Timers{Timers: scaledobject.DefaultTimers, Sync: 15 * time.Second}

// Result is what came of a replay, up to its last arrival.
type Result struct {
	Duration time.Duration
	Total    Outcome
	Models   []ModelOutcome
	Timeline []Point
}

// An Outcome is the cost and the waiting of one model, or of all.
type Outcome struct {
	// Batch counts the requests of batch work, and BatchGivenUp those of them that got a 429.
	// They are in none of the other figures of requests.
	Batch, BatchGivenUp int

	Requests int
	// Waited counts those that found no pod with room, whatever came of them.
	Waited int
	// Failed counts those that met holdTimeout or maxHeld.
	Failed int
	// Wakes counts the times that a workload went up from zero.
	Wakes int
	// Unparks counts the times that it came back from being parked.
	Unparks int
	// A pod is paid for from its scheduling until it is gone. While it is parked, only its parkedGPUs count.
	GPUHours, ReplicaSeconds float64
	// These are of the wait of all requests. A failed one counts as holdTimeout.
	Mean, P50, P95, P99, Max time.Duration
	// PromptTokens counts those of the served requests whose blocks are known, and
	// CachedTokens the part that their pods had.
	PromptTokens, CachedTokens int
	// TTFT and TPOT are what nine requests in ten kept to. They are zero with no Engine.
	TTFT, TPOT time.Duration
}

// A ModelOutcome is that of one model, with all its variants.
type ModelOutcome struct {
	Model model.Key
	Outcome
	// PodRequests has the number that each of its pods was sent.
	PodRequests []int
	// Capacity is what had been learned of its first variant by the end.
	Capacity capacity.Capacity
}

// A Point is the mean of all models over one of the equal spans of a trace.
type Point struct {
	At       time.Duration // The start of the span.
	Rate     float64       // Requests per second.
	Held     float64
	Replicas float64 // Pods that hold GPUs.
	Ready    float64
}

// Run replays a trace. A name in it is a model's, an alias, or namespace/name;
// the empty one is the only model.
func Run(tr *trace.Trace, cfg Config) (Result, error) { return Trial{}.Run(tr, cfg) }

// Run is the package's Run, on the terms of the trial.
func (t Trial) Run(tr *trace.Trace, cfg Config) (Result, error) {
	if len(tr.Requests) == 0 {
		return Result{}, errors.New("the trace has no requests")
	}
	s, err := newSimulation(cfg, t, tr.Start, tr.Requests[len(tr.Requests)-1].At)
	if err != nil {
		return Result{}, err
	}
	s.blockTokens = tr.BlockTokens
	targets := make([]*service, len(tr.Models))
	for i, name := range tr.Models {
		var namespace string
		if tr.Namespaces != nil {
			namespace = tr.Namespaces[i]
		}
		m, err := find(s.catalog.Table(), namespace, name)
		if err != nil {
			return Result{}, err
		}
		targets[i] = s.services[m]
	}

	for i, r := range tr.Requests {
		if cfg.Progress != nil && i%(1<<16) == 0 {
			cfg.Progress(i)
		}
		s.runUntil(r.At)
		targets[r.Model].arrive(job{r.Duration, tr.PromptOf(r), int(r.Input), int(r.Output), r.Batch})
		s.settle()
	}
	// What is still held has a wait that counts.
	for s.held+s.running > 0 {
		s.runUntil(s.now + time.Second)
	}
	return s.result(), nil
}

// find prefers the log's namespace, but settings written for another will do.
func find(t *catalog.Table, namespace, name string) (*catalog.Model, error) {
	m := cmp.Or(t.Find(namespace, name), t.Find("", name))
	if namespace, rest, ok := strings.Cut(name, "/"); ok && m == nil {
		m = t.Find(namespace, rest)
	}
	if name == "" {
		if m, _ = t.Only(""); m == nil {
			return nil, errors.New("the trace names no model, so the settings must have exactly one")
		}
	}
	if m == nil {
		return nil, fmt.Errorf("the trace has requests for the model %q, which the settings do not define", name)
	}
	return m, nil
}
