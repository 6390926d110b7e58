package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

const parkTime = 2 * time.Second // To park, and as much to unpark.

// compareParking gives each card a pool of its own, since a parked model cannot move.
func compareParking(tr *trace.Trace, cards int, loadTime time.Duration) error {
	cardOf, most := deal(tr, cards)
	fmt.Printf("    a pool for each card, with up to %d models on one\n", most)
	for _, maxParked := range []int{0, 3, 7} {
		cfg := sim.Config{LoadTime: loadTime, ParkTime: parkTime, UnparkTime: parkTime}
		for card := range cards {
			cfg.Content.Pools = append(cfg.Content.Pools, model.Pool{Name: fmt.Sprint("card-", card), GPUs: model.OneGPU, MaxParked: maxParked})
		}
		o, err := replayPools(tr, cfg, func(i int) map[string]string {
			values := map[string]string{"pool": cfg.Content.Pools[cardOf[i]].Name, "maxReplicas": "1"}
			if maxParked > 0 {
				values["park"] = "vllm"
			}
			return values
		})
		if err != nil {
			return err
		}
		fmt.Printf("      maxParked %d      %4.1f%% wait, %4.1f%% fail, p95 wait %v, mean %.2fs, %d loads, %d unparks\n", maxParked,
			100*float64(o.Waited)/float64(o.Requests), 100*float64(o.Failed)/float64(o.Requests), o.P95.Round(time.Second), o.Mean.Seconds(), o.Wakes, o.Unparks)
	}
	return nil
}

// deal puts each model, from the most requested down, on the card with the fewest
// requests so far. It also returns the most models that one card gets.
func deal(tr *trace.Trace, cards int) (cardOf []int, most int) {
	requests, order := make([]int, len(tr.Models)), make([]int, len(tr.Models))
	for _, r := range tr.Requests {
		requests[r.Model]++
	}
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(requests[b], requests[a]) })
	cardOf = make([]int, len(order))
	load, models := make([]int, cards), make([]int, cards)
	for _, m := range order {
		card := slices.Index(load, slices.Min(load))
		cardOf[m], load[card], models[card] = card, load[card]+requests[m], models[card]+1
	}
	return cardOf, slices.Max(models)
}
