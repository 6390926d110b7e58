package capacity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueueIsSeenInWhateverOrderABurstReachesThePod(t *testing.T) {
	for name, order := range map[string][2]int{"as sent": {0, 1}, "the first is overtaken": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			var o Observer
			var burst [3]Request
			sent := time.Unix(1e9, 0)
			for i := range burst {
				burst[i].Streamed = true
				o.Sent(&burst[i], "pod", sent)
			}
			o.Began(&burst[order[0]], sent.Add(50*time.Millisecond))
			o.Began(&burst[order[1]], sent.Add(time.Second))

			samples := o.Samples(sent.Add(2 * time.Second))
			require.Len(t, samples, 1)
			assert.Positive(t, samples[0].QueuedAbove, "the third has waited for two seconds")
		})
	}
}
