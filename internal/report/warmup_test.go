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
		var w Warmup
		running, freeze := context.WithCancel(t.Context())
		go w.Run(running)
		assert.Equal(t, silence, w.Remaining())
		time.Sleep(time.Minute)
		assert.Zero(t, w.Remaining())

		freeze()
		time.Sleep(5 * time.Second)
		assert.Equal(t, silence, w.Remaining(), "the reports that queued up have not been read yet")
	})
}
