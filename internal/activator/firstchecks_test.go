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
	f.checkTime = time.Second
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
	t.Run("it gets a pod while the fallback is checked", func(t *testing.T) {
		withModel(t, map[string]string{"fallbackModel": "spare"}, func(f *fixture) {
			f.status.Store("a", 503)
			f.addAgain(map[string]catalog.Status{"m": {Startup: cannotStart}, "spare": {Pods: own.Pods}})
			c := f.admit()
			f.checkTime = 0
			f.list(ready("b"))
			pass(time.Second)
			require.NoError(f.t, c.err)
			assert.Equal(f.t, "b", c.lease.Addr)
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
