//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rouse-scaler/rouse/test/rig"
)

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// Each model is asked at a different moment on its way to sleep: between Rouse
// finding it idle and KEDA acting on that, or between then and its pod's end.
func TestRequestsAroundScaleToZero(t *testing.T) {
	inBothShapes(t, func(t *testing.T, shape rig.Shape) {
		const idle, rounds = time.Second, 4
		var models []rig.Model
		for i := range 5 {
			models = append(models, rig.Model{Name: fmt.Sprint("model-", i), Settings: rig.Fields{"window": idle, "maxReplicas": 1}})
		}
		f := install(t, rig.Config{Shape: shape}, models...)

		// ask sends one request that is abandoned and one that must be answered.
		ask := func(ctx context.Context, model string, patience time.Duration) error {
			impatient, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			f.Chat(impatient, rig.Request{Model: model, Tokens: rig.Endless})
			return f.Chat(ctx, rig.Request{Model: model}).Err
		}
		g, ctx := errgroup.WithContext(t.Context())
		for i, m := range models {
			history := f.watch(m.Name)
			g.Go(func() error {
				for round := range rounds {
					step := round*len(models) + i // 0 to 19
					if err := ask(ctx, m.Name, ms(5*step)); err != nil {
						return err
					}
					time.Sleep(idle + ms(60*step))
					if err := ask(ctx, m.Name, ms(step)); err != nil {
						return err
					}
					history.Sizes() // Only the next scale to zero is of interest.
					if _, err := history.Await(0); err != nil {
						return err
					}
					time.Sleep(ms(step * step * step / 4)) // Most of them early.
				}
				return nil
			})
		}
		require.NoError(t, g.Wait())

		for _, m := range models {
			f.awaitMetric(f.Processes(), m.Name, "rouse_requests_held", 0)
			f.awaitMetric(f.Processes(), m.Name, "rouse_requests_in_flight", 0)
			stats := shared.Stats(f.Namespace, m.Name)
			assert.Equal(t, 2*rounds, stats.Completed, m.Name)
			assert.Zero(t, stats.Open, m.Name)
		}
	})
}
