package main

import (
	"fmt"
	"maps"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay"
	"github.com/rouse-scaler/rouse/internal/trace"
)

// comparePools gives each model one replica of one GPU. With a timer, a pod
// that finds no GPU free stays Pending. Timeouts turn such waits into failures,
// so it is tried both with and without them.
func comparePools(tr *trace.Trace, loadTime time.Duration) error {
	for _, clients := range []struct {
		name     string
		settings map[string]string
	}{
		{"every request waits until it is served", map[string]string{"holdTimeout": "1000h", "wakeTimeout": "1000h", "maxHeld": "1000000"}},
		{"the default timeouts", nil},
	} {
		for _, gpus := range []model.GPUs{8 * model.OneGPU, 16 * model.OneGPU} {
			fmt.Printf("  %v GPUs; %s\n", gpus, clients.name)
			try := func(key, value string) (waited float64, err error) {
				settings := map[string]string{key: value, "maxReplicas": "1"}
				maps.Copy(settings, clients.settings)
				o, err := shareGPUs(tr, gpus, loadTime, settings)
				waited = 100 * float64(o.Waited) / float64(o.Requests)
				fmt.Printf("    %-16s %4.1f%% wait, %4.1f%% fail, p95 wait %v, %.0f GPU-hours\n",
					key+" "+value, waited, 100*float64(o.Failed)/float64(o.Requests), o.P95.Round(time.Second), o.GPUHours)
				return waited, err
			}
			pooled, err := try("pool", "main")
			if err != nil {
				return err
			}
			best := 100.0
			for _, timer := range []string{"1m", "5m", "10m", "30m"} {
				waited, err := try("idleTimeout", timer)
				if err != nil {
					return err
				}
				best = min(best, waited)
			}
			fmt.Printf("    the pool's share that waits is %.2f of the best timer's\n", pooled/best)
		}
	}
	return nil
}

func shareGPUs(tr *trace.Trace, gpus model.GPUs, loadTime time.Duration, values map[string]string) (replay.Outcome, error) {
	defaults := model.StandardDefaults
	defaults.Pools = model.Pools{{Name: "main", GPUs: gpus}}
	cfg := replay.Config{LoadTime: loadTime, GPUs: gpus, Timers: map[model.Ref]replay.Timers{}}
	cfg.Content.Pools = defaults.Pools
	for _, name := range tr.Models {
		settings, err := model.Parse(values, model.Target{Name: name}, defaults)
		if err != nil {
			return replay.Outcome{}, err
		}
		ref := model.Ref{Namespace: "default", Name: name}
		cfg.Content.Specs = append(cfg.Content.Specs, catalog.Spec{Definition: catalog.Definition{Ref: ref, Settings: settings}})
		cfg.Timers[ref] = replay.Timers{Poll: time.Second, Sync: replay.DefaultTimers.Sync}
	}
	result, err := replay.Run(tr, cfg)
	return result.Total, err
}
