package replay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

// The replay runs the servers' own pool and policy, so these test them too.

func answer(t *testing.T, s Setup, start time.Time) *Report {
	s.LoadTime, s.GPUs = time.Minute, 1000
	require.NoError(t, s.AddPools("main=1"))
	report, err := Question{Setup: s}.Answer(t.Context(), &trace.Trace{
		Start: start, Models: []string{"a", "b"}, Requests: []trace.Request{{Duration: time.Second}, {At: time.Hour, Duration: time.Second, Model: 1}},
	}, func(float64) {})
	require.NoError(t, err)
	return report
}

func waitOfB(r *Report) time.Duration { return r.choices[0].Models[1].Max }

func TestScheduledModelIsReadyByItsStartInAFullPool(t *testing.T) {
	s := Setup{Config: config(`
kind: ScaledObject
metadata: {name: a}
spec: {pollingInterval: 1, cooldownPeriod: 3, triggers: [{type: external-push, metadata: {pool: main}}]}
---
kind: ScaledObject
metadata: {name: b}
spec:
  pollingInterval: 1
  cooldownPeriod: 3
  triggers:
    - {type: external-push, metadata: {pool: main}}
    - {type: cron, metadata: {timezone: Europe/Paris, start: "0 9 * * 1-5", end: "0 17 * * 1-5", desiredReplicas: "1"}}
`)}
	monday := time.Date(2030, 1, 7, 7, 0, 0, 0, time.UTC)
	report := answer(t, s, monday)
	assert.Zero(t, waitOfB(report))
	assert.InDelta(t, 75, report.choices[0].Models[1].ReplicaSeconds, 15, "it is not woken much earlier than it must be")
	assert.Greater(t, waitOfB(answer(t, s, monday.AddDate(0, 0, -1))), time.Minute)
	assert.Contains(t, answer(t, s, time.Time{}).Summary(), "the trace has no dates")
}

func TestSwapWithDirectScaleDownWaitsForNoTimer(t *testing.T) {
	s := Setup{Config: config(`
kind: ScaledObject
metadata: {name: a}
spec: {triggers: [{type: external-push, metadata: {pool: main, holdTimeout: 1h}}]}
---
kind: ScaledObject
metadata: {name: b}
spec: {triggers: [{type: external-push, metadata: {pool: main, holdTimeout: 1h}}]}
`)}
	assert.Greater(t, waitOfB(answer(t, s, time.Time{})), 5*time.Minute)
	s.DirectScaleDown = true
	assert.InDelta(t, 65, waitOfB(answer(t, s, time.Time{})).Seconds(), 1)
}
