package local

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

var epoch = time.Unix(1_700_000_000, 0)

func specOf(args ...string) *catalog.Workload {
	return &catalog.Workload{Spec: catalog.Spec{Command: &model.Command{Args: args}, Settings: model.Settings{MaxReplicas: 3, IdleTimeout: time.Minute}}}
}

// add gives w a replica, which is ready since readyAt unless that is zero.
func (w *workload) add(readyAt time.Time) *replica {
	r := &replica{spec: w.spec, readyAt: readyAt}
	w.replicas = append(w.replicas, r)
	return r
}

func (w *workload) crash(readyAt, now time.Time) time.Duration {
	r := w.add(readyAt)
	w.failed(r, new(failure), now)
	w.forget(r)
	w.resize(1, now)
	return w.retryAt.Sub(now)
}

func TestBackOff(t *testing.T) {
	w, never := &workload{spec: specOf("a")}, time.Time{}
	for _, seconds := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
		assert.Equal(t, time.Duration(seconds)*time.Second, w.crash(never, epoch))
	}
	for after, over := range map[time.Duration]bool{time.Minute - 1: false, time.Minute: true} {
		assert.Equal(t, over, w.mayStart(epoch.Add(after)))
		assert.Equal(t, !over, w.status(epoch.Add(after)).Startup.Permanent)
	}

	assert.Equal(t, time.Minute, w.crash(epoch.Add(-time.Second), epoch), "a server that dies on its first request is still broken")
	assert.Zero(t, w.crash(epoch.Add(-time.Hour), epoch), "one that had served for long is started again at once")
	assert.Equal(t, 2*time.Second, w.crash(epoch, epoch))

	w.configure(specOf("a"))
	assert.False(t, w.mayStart(epoch))
	w.configure(specOf("mended"))
	assert.True(t, w.mayStart(epoch))
	assert.Nil(t, w.status(epoch).Failure)
}

func TestFurtherReplicasStayForIdleTimeoutOutsideAPool(t *testing.T) {
	w := &workload{spec: specOf("a")}
	wantAt := func(seconds, decided int) int {
		w.resize(decided, epoch.Add(time.Duration(seconds)*time.Second))
		return w.want
	}
	assert.Equal(t, []int{2, 2, 1, 3, 0, 1}, []int{wantAt(0, 2), wantAt(59, 1), wantAt(60, 1), wantAt(61, 3), wantAt(62, 0), wantAt(63, 1)})
	w.spec.Group = catalog.Group{w.spec}
	assert.Equal(t, []int{2, 1}, []int{wantAt(64, 2), wantAt(65, 1)})
}

func TestADrainIsTakenBackUnlessTheCommandChanged(t *testing.T) {
	w := &workload{spec: specOf("a")}
	first, second := w.add(epoch), w.add(epoch)
	statesAt := func(want int) []state {
		w.want = want
		w.chooseSurplus(nil)
		return []state{first.state, second.state}
	}
	assert.Equal(t, []state{serving, draining}, statesAt(1))
	assert.Equal(t, []state{serving, serving}, statesAt(2))
	w.configure(specOf("b"))
	assert.Equal(t, []state{draining, draining}, statesAt(2))
	assert.False(t, w.mayStart(epoch))
	assert.False(t, w.failed(first, new(failure), epoch), "the old command's failure is not the new one's")
}
