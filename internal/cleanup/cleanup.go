// Package cleanup frees what deleted models and departed activators left behind.
//
// It never calls the API server. It acts on the catalog, which drops a model
// only on positive word of its deletion, so a failed API call prunes nothing.
package cleanup

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// A Pruner drops the state that is no longer needed at now, and returns how
// many items that was.
type Pruner func(now time.Time) int

// Run calls every pruner once an interval, until ctx ends.
func Run(ctx context.Context, interval time.Duration, log *zap.Logger, pruners ...Pruner) {
	ticks := time.Tick(interval)
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			dropped := 0
			for _, prune := range pruners {
				dropped += prune(now)
			}
			if dropped > 0 {
				log.Info("pruned the state of deleted models and departed activators", zap.Int("items", dropped))
			}
		}
	}
}
