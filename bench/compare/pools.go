package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

var idleTimers = []string{"1m", "5m", "10m", "15m", "20m", "30m", "45m", "1h", "2h"}

// comparePools gives each model one replica of one GPU. With a timer, a pod
// that finds no GPU free stays Pending. Timeouts turn such waits into failures,
// so it is tried both with and without them.
func comparePools(tr *trace.Trace, loadTime time.Duration) error {
	for _, size := range []int{8, 16} {
		fmt.Printf("  %d GPUs; knowing the future, %.1f%% of requests would start a load\n", size, 100*float64(fewestLoads(tr, size))/float64(len(tr.Requests)))
		for _, clients := range []struct {
			name     string
			settings map[string]string
		}{
			{"every request waits until it is served", map[string]string{"holdTimeout": "1000h", "wakeTimeout": "1000h", "maxHeld": "1000000"}},
			{"the default timeouts", nil},
		} {
			fmt.Printf("    %s\n", clients.name)
			if err := comparePool(tr, model.GPUs(size)*model.OneGPU, loadTime, clients.settings); err != nil {
				return err
			}
		}
		if err := compareParking(tr, size, loadTime); err != nil {
			return err
		}
	}
	return nil
}

func comparePool(tr *trace.Trace, gpus model.GPUs, loadTime time.Duration, common map[string]string) error {
	try := func(key, value string) (waited float64, err error) {
		settings := map[string]string{key: value, "maxReplicas": "1"}
		maps.Copy(settings, common)
		o, err := shareGPUs(tr, gpus, loadTime, settings)
		waited = 100 * float64(o.Waited) / float64(o.Requests)
		fmt.Printf("      %-16s %4.1f%% wait, %4.1f%% fail, p95 wait %v, mean %v, %.0f GPU-hours\n",
			key+" "+value, waited, 100*float64(o.Failed)/float64(o.Requests), o.P95.Round(time.Second), o.Mean.Round(time.Second), o.GPUHours)
		return waited, err
	}
	pooled, err := try("pool", "main")
	if err != nil {
		return err
	}
	best := 100.0
	for _, timer := range idleTimers {
		waited, err := try("idleTimeout", timer)
		if err != nil {
			return err
		}
		best = min(best, waited)
	}
	fmt.Printf("      the pool's share that waits is %.2f of the best timer's\n", pooled/best)
	return nil
}

// fewestLoads evicts the model whose next request is furthest off, which is
// Belady's rule. No allocator that loads a model when it is asked for, and only
// then, needs fewer loads, and each load makes at least one request wait.
func fewestLoads(tr *trace.Trace, gpus int) (loads int) {
	next := make([]int, len(tr.Requests)) // The index of the same model's next request.
	upcoming := slices.Repeat([]int{len(next)}, len(tr.Models))
	for i, r := range slices.Backward(tr.Requests) {
		next[i], upcoming[r.Model] = upcoming[r.Model], i
	}
	var residents []int // Each is known by its next request.
	for i := range next {
		switch at := slices.Index(residents, i); {
		case at >= 0:
			residents[at] = next[i]
		case len(residents) < gpus:
			loads, residents = loads+1, append(residents, next[i])
		default:
			loads, residents[slices.Index(residents, slices.Max(residents))] = loads+1, next[i]
		}
	}
	return loads
}

func shareGPUs(tr *trace.Trace, gpus model.GPUs, loadTime time.Duration, values map[string]string) (sim.Outcome, error) {
	cfg := sim.Config{LoadTime: loadTime, GPUs: gpus}
	cfg.Content.Pools = model.Pools{{Name: "main", GPUs: gpus, MaxParked: model.DefaultMaxParked}}
	return replayPools(tr, cfg, func(int) map[string]string { return values })
}

// replayPools adds the trace's models to a cluster, each with the settings for its index.
func replayPools(tr *trace.Trace, cfg sim.Config, values func(int) map[string]string) (sim.Outcome, error) {
	defaults := model.StandardDefaults
	defaults.Pools, cfg.Timers = cfg.Content.Pools, map[model.Ref]sim.Timers{}
	for i, name := range tr.Models {
		settings, err := model.Parse(values(i), model.Target{Name: name}, defaults)
		if err != nil {
			return sim.Outcome{}, err
		}
		ref := model.Ref{Namespace: "default", Name: name}
		cfg.Content.Entries = append(cfg.Content.Entries, catalog.Entry{Spec: catalog.Spec{Ref: ref, Settings: settings}})
		cfg.Timers[ref] = sim.Timers{Timers: scaledobject.PoolTimers, Sync: sim.DefaultTimers.Sync}
	}
	result, err := sim.Run(tr, cfg)
	return result.Total, err
}
