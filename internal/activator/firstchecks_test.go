package activator

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

var cannotStart = catalog.Startup{Wait: wait.Wait{Cause: wait.ImagePullFailed, Permanent: true}}

// addAgain removes the models, and adds them with these statuses. Each check then takes a second.
func (f *fixture) addAgain(statuses map[string]catalog.Status) {
	var content catalog.Content
	for w := range f.catalog.Table().Workloads() {
		content.Entries = append(content.Entries, catalog.Entry{Spec: w.Spec, Status: statuses[w.Ref.Name]})
	}
	f.catalog.Replace(catalog.Content{})
	f.checkTime.Store(int64(time.Second))
	f.catalog.Replace(content)
	synctest.Wait()
}

func TestModelThatCannotWakeRefusesNothingBeforeItsFirstChecks(t *testing.T) {
	own := catalog.Status{Pods: []catalog.Pod{ready("a")}, Startup: cannotStart}
	t.Run("its pod passes", func(t *testing.T) {
		withModel(t, nil, func(f *fixture) {
			f.addAgain(map[string]catalog.Status{"m": own})
			c := f.admit()
			pass(time.Second)
			require.NoError(f.t, c.err)
			assert.Equal(f.t, "a", c.lease.Addr)
		})
	})
	t.Run("its pod fails", func(t *testing.T) {
		withModel(t, nil, func(f *fixture) {
			f.status.Store("a", 503)
			f.addAgain(map[string]catalog.Status{"m": own})
			c := f.admit()
			pass(time.Second)
			assert.Equal(f.t, &WaitError{Model: "m", Why: cannotStart.Wait}, c.err)
		})
	})
	t.Run("its fallback has the pod", func(t *testing.T) {
		withModel(t, map[string]string{"fallbackModel": "spare"}, func(f *fixture) {
			f.addAgain(map[string]catalog.Status{"m": {Startup: cannotStart}, "spare": {Pods: own.Pods}})
			c := f.admit()
			pass(time.Second)
			require.NoError(f.t, c.err)
			assert.Equal(f.t, "a", c.lease.Addr)
			assert.Equal(f.t, time.Second, c.held)
		})
	})
}

// refusedBesideAnUncheckedFallback sends a request to a model that cannot wake. The
// check of its fallback's pod fails after a second, and later checks take no time.
func (f *fixture) refusedBesideAnUncheckedFallback() *call {
	f.status.Store("a", 503)
	f.addAgain(map[string]catalog.Status{"m": {Startup: cannotStart}, "spare": {Pods: []catalog.Pod{ready("a")}}})
	f.checkTime.Store(0)
	return f.admitAs(&call{hasRemote: true})
}

func TestOwnPodTakesARequestThatWaitsForItsFallbacksCheck(t *testing.T) {
	for name, settings := range map[string]map[string]string{
		"no remote":    {"fallbackModel": "spare"},
		"a remote":     {"fallbackModel": "spare", "fallbackRemote": "hosted"},
		"a short hold": {"fallbackModel": "spare", "holdTimeout": "100ms"},
	} {
		t.Run(name, func(t *testing.T) {
			withModel(t, settings, func(f *fixture) {
				c := f.refusedBesideAnUncheckedFallback()
				f.list(ready("b"))
				pass(fallbackRecheck)
				require.NoError(f.t, c.err)
				require.NotNil(f.t, c.lease, "it still waits")
				assert.Equal(f.t, "b", c.lease.Addr)
			})
		})
	}
}

func TestRequestThatWaitsForItsFallbacksCheckQueuesOnceItsModelCanWake(t *testing.T) {
	withModel(t, map[string]string{"fallbackModel": "spare"}, func(f *fixture) {
		c := f.refusedBesideAnUncheckedFallback()
		f.list()
		pass(2 * time.Second)
		require.NoError(f.t, c.err)
		assert.Equal(f.t, 1, f.held())

		f.list(ready("b"))
		require.NotNil(f.t, c.lease)
		assert.Equal(f.t, "b", c.lease.Addr)
	})
}

func TestHoldThatEndsBeforeTheFallbacksCheck(t *testing.T) {
	settings := map[string]string{"fallbackModel": "spare", "holdTimeout": "500ms", "fallbackAfter": "1m"}
	t.Run("gives the model's own cause", func(t *testing.T) {
		withModel(t, settings, func(f *fixture) {
			c := f.refusedBesideAnUncheckedFallback()
			pass(500 * time.Millisecond)
			assert.Equal(f.t, &WaitError{Model: "m", Why: cannotStart.Wait}, c.err)
		})
	})
	settings["fallbackRemote"] = "hosted"
	t.Run("goes to the remote", func(t *testing.T) {
		withModel(t, settings, func(f *fixture) {
			c := f.refusedBesideAnUncheckedFallback()
			pass(500 * time.Millisecond)
			require.NoError(f.t, c.err)
			assert.True(f.t, c.lease.Remote())
		})
	})
}

func TestFirstChecksEndWhenTheirPodGoes(t *testing.T) {
	withModel(t, nil, func(f *fixture) {
		f.addAgain(map[string]catalog.Status{"m": {Pods: []catalog.Pod{ready("a")}}})
		assert.False(t, closed(f.checked()))
		f.list()
		assert.True(t, closed(f.checked()))
	})
}

func TestRemoteTakesARequestThatQueuesWithNoTimeLeft(t *testing.T) {
	settings := map[string]string{"fallbackModel": "spare", "fallbackRemote": "hosted", "holdTimeout": "500ms"}
	for range 20 { // Its timeout and its fallback are then both due, and either may be seen first.
		withModel(t, settings, func(f *fixture) {
			c := f.refusedBesideAnUncheckedFallback()
			pass(400 * time.Millisecond)
			f.list()
			pass(100 * time.Millisecond)
			require.NoError(f.t, c.err)
			assert.True(f.t, c.lease.Remote())
		})
	}
}
