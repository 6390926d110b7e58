package main

import (
	"fmt"
	"math"
	"time"

	"github.com/rouse-scaler/rouse/test/proc"
)

// Models are numbered. The first is woken again and again, the next ones are
// the active ones, and the rest sleep.
const woken = 0

const (
	namespace   = "default"
	window      = 30 * time.Second
	buckets     = 60
	capacityRPS = 10
)

func modelName(i int) string { return fmt.Sprintf("model-%04d", i) }

func (s size) isActive(i int) bool { return i > woken && i <= s.active }

// replicas is the right answer for any model but the woken one. An active model
// gets a request in each bucket at each simulated activator.
func (s size) replicas(i int) int64 {
	if !s.isActive(i) {
		return 0
	}
	return int64(math.Ceil(float64((s.activators-1)*buckets) / window.Seconds() / capacityRPS))
}

func (s size) entries() []proc.Entry {
	entries := make([]proc.Entry, s.models)
	for i := range entries {
		entries[i] = proc.Entry{"model": modelName(i), "window": window.String(), "capacityRPS": capacityRPS}
	}
	// It never gets a pod, and gives up at once, to be ready for the next wake.
	entries[woken]["idleTimeout"], entries[woken]["wakeTimeout"] = "100ms", "100ms"
	return entries
}
