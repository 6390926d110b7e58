//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/rig"
)

func TestWakeAndSleep(t *testing.T) {
	t.Parallel()
	for _, direct := range []bool{false, true} {
		t.Run(fmt.Sprint("direct-", direct), func(t *testing.T) {
			t.Parallel()
			f := install(t, rig.Config{Activators: 1, Scalers: 1, ReadOnly: !direct},
				rig.Model{Name: "llama", LoadTime: time.Second, StopTime: time.Second, Settings: rig.Fields{"idleTimeout": "1h"}, Spec: kedaDefaults})
			f.showAsPod(f.Scalers[0], "")
			history := f.watch("llama")

			woken := f.rouse(t, "wake", "llama", "--replicas=2", "--for=30m")
			require.Zero(t, woken.status, woken.stderr)
			assert.Regexp(t, `(?s)will stay up until .*0 of 2 ready.*is ready after`, woken.stdout)
			require.NoError(t, f.Scalers[0].Restart(t.Context()))
			assert.Regexp(t, `Kept up: +until`, f.rouse(t, "status", "llama").stdout)

			f.awaitServing("llama", 2)
			end := f.hold("llama", 1)
			slept := make(chan outcome)
			go func() { slept <- f.rouse(t, "sleep", "llama") }()
			f.eventually(func(c *assert.CollectT) { assert.Contains(c, f.scalersView(c, "llama").Reason, "put to sleep") })
			letKEDAAct()
			end()
			got := <-slept
			require.Zero(t, got.status, got.stderr)
			assert.Regexp(t, `(?s)open requests: 1.*is asleep`, got.stdout)
			f.reach(history, 0)

			letKEDAAct()
			assert.Zero(t, f.scalersView(t, "llama").Replicas)
			f.chat("llama")
			assert.False(t, f.scalersView(t, "llama").PutToSleep)
		})
	}
}

func TestCommandsOnAParkedModel(t *testing.T) {
	t.Parallel()
	p := installParking(t, time.Second, "a", "b")
	p.showAsPod(p.Scalers[0], "main=1")
	p.awaitState(status.Parked, "a")
	shown := p.rouse(t, "status").stdout
	assert.Regexp(t, `(?s)\sa +parked +0/1 .* 1/4: \S+/a\n`, shown)
	assert.NotContains(t, shown, "ATTENTION")
	assert.NotRegexp(t, `scaledobject \S+: error`, p.rouse(t, "check").stdout)

	woken := p.rouse(t, "wake", "a")
	require.Zero(t, woken.status, woken.stderr)
	assert.Regexp(t, `(?s)it is being unparked.*is ready after`, woken.stdout)
	assert.Equal(t, []int{1, 1}, p.podsSoFar("a", "b"))

	p.awaitState(status.Parked, "b")
	for _, name := range []string{"b", "a"} {
		slept := p.rouse(t, "sleep", name)
		require.Zero(t, slept.status, slept.stderr)
		assert.Contains(t, slept.stdout, name+" is asleep")
		assert.Zero(t, p.scalersView(t, name).Replicas)
	}
	p.chat("b")
}

func TestScheduleMakesRoomInAFullPool(t *testing.T) {
	t.Parallel()
	p := installPool(t, "idle")
	p.chat("idle")

	// With no load time known, the wake begins 86 s early.
	start := time.Now().UTC().Add(100 * time.Second).Truncate(time.Minute)
	at := func(t time.Time) string { return fmt.Sprintf("%d %d * * *", t.Minute(), t.Hour()) }
	require.NoError(t, p.Deploy(t.Context(), rig.Model{
		Name: "office", GPUs: 1, LoadTime: poolLoadTime,
		Spec: rig.Fields{"triggers": []rig.Fields{
			{"type": "external-push", "metadata": rig.Fields{"scalerAddress": p.ScalerAddress(), "pool": "main"}},
			{"type": "cron", "metadata": rig.Fields{"timezone": "UTC", "start": at(start), "end": at(start.Add(time.Hour)), "desiredReplicas": "1"}},
		}},
	}))
	p.awaitServing("office", 1)
	claims := p.gpu.Claims()
	require.Equal(t, []string{"idle", "office"}, p.loads())
	assert.True(t, claims[1].Created.Before(start), "it was woken ahead of its schedule")
	assert.Contains(t, p.scalersView(t, "office").Reason, "cron schedule")
}

func TestRolloutOfAPooledModelEvictsAnIdleOne(t *testing.T) {
	t.Parallel()
	f := install(t, rig.Config{Activators: 1, Args: []string{"--pool=main=2", "--capacity-rps=100"}})
	p := onePool{f, shared.LimitGPUs(f.Namespace, nil, 2)}
	p.deploy("rolling", "idle")
	p.chat("idle")
	p.chat("rolling")
	stop := p.load("rolling", 2)

	p.kubectl("rollout", "restart", "deployment/rolling")
	p.kubectl("rollout", "status", "deployment/rolling", "--timeout="+rig.Patience.String())
	assert.NoError(t, stop().Err())
	assert.Equal(t, "idle rolling rolling", strings.Join(p.loads(), " "))
}
