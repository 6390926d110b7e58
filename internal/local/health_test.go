package local

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/catalog"
)

func TestOnlyAServerThatDoesNoWorkIsSick(t *testing.T) {
	const never, soon = time.Duration(0), sickAfter * checkInterval
	idle := func(time.Time) use { return use{} }
	busy := func(time.Time) use { return use{open: 1} }
	retried := func(now time.Time) use { return use{open: 1, emptiedAt: now} }
	serving := func(now time.Time) use { return use{servedAt: now} }
	for name, tc := range map[string]struct {
		check check
		use   func(time.Time) use
		after time.Duration
	}{
		"500":             {check{status: http.StatusInternalServerError}, idle, soon},
		"500 and hanging": {check{status: http.StatusInternalServerError}, busy, soon},
		"503":             {check{status: http.StatusServiceUnavailable}, idle, soon},
		"closed":          {check{}, busy, soon},
		"frozen":          {check{late: true}, idle, soon},
		"503 and busy":    {check{status: http.StatusServiceUnavailable}, busy, longestBusy + soon},
		"503 and retried": {check{status: http.StatusServiceUnavailable}, retried, soon + checkInterval},
		"late and busy":   {check{late: true}, busy, longestBusy + soon},
		"500 but serving": {check{status: http.StatusInternalServerError}, serving, never},
	} {
		var h health
		var sickened time.Duration
		for elapsed := checkInterval; elapsed < time.Hour; elapsed += checkInterval {
			if now := epoch.Add(elapsed); h.add(tc.check, tc.use(now), now) {
				sickened = elapsed
			}
		}
		assert.Equal(t, tc.after, sickened, name)
	}

	var h health
	for i := range 100 {
		require.False(t, h.add(check{passed: i%sickAfter == 0}, use{}, epoch), "they must fail in a row")
	}
}

func TestALongLoadIsAskedAboutSeldomAndItsEndIsSeenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const load = 5*time.Minute + 123*time.Millisecond
		began := time.Now()
		spec := specOf("a")
		spec.Settings.WakeTimeout = time.Hour
		checks := 0
		r := &run{replica: &replica{spec: spec, entry: spec, started: began}}
		r.signs.ready = make(chan struct{}, 1)
		r.config.Catalog = catalog.New(zap.NewNop())
		r.config.Probe = func(context.Context, string, string) int {
			checks++
			if time.Since(began) < load {
				return http.StatusServiceUnavailable
			}
			return http.StatusOK
		}
		time.AfterFunc(load-time.Millisecond, func() { r.signs.read("Application startup complete.") })
		require.NoError(t, r.awaitReady(t.Context()))
		assert.Less(t, time.Since(began)-load, 2*shortestInterval)
		assert.Less(t, checks, 700)
	})
}
