package report

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWarmupStartsAgainAfterAFreeze(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewAggregator(AggregatorConfig{ExpectReports: true})
		running, freeze := context.WithCancel(t.Context())
		go g.Run(running)
		assert.Equal(t, silence, g.warmup.remaining())
		time.Sleep(time.Minute)
		assert.Zero(t, g.warmup.remaining())

		freeze()
		time.Sleep(5 * time.Second)
		assert.Equal(t, silence, g.warmup.remaining(), "the reports that queued up have not been read yet")
	})
}
