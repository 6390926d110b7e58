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
	r := &replica{spec: w.spec, entry: w.entry(), readyAt: readyAt}
	w.replicas = append(w.replicas, r)
	return r
}

func (w *workload) crash(readyAt, now time.Time) time.Duration {
	r := w.add(readyAt)
	w.failed(r, new(failure), now)
	w.forget(r)
	w.pending = 1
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

	w.configure(specOf("a"), nil, epoch)
	assert.False(t, w.mayStart(epoch))
	w.configure(specOf("mended"), nil, epoch)
	assert.True(t, w.mayStart(epoch))
	assert.Nil(t, w.status(epoch).Failure)
}

func TestProcessOfAnEditedCommandGetsNoRequests(t *testing.T) {
	w := &workload{spec: specOf("a")}
	r := w.add(epoch)
	w.loaded(r, epoch)
	w.configure(specOf("b"), nil, epoch)
	assert.Empty(t, w.status(epoch).Pods)
	assert.True(t, w.status(epoch).Owned[0].Outdated)

	w.configure(specOf("a"), nil, epoch)
	assert.Len(t, w.status(epoch).Pods, 1, "the edit was taken back")

	w.configure(specOf("b"), nil, epoch)
	assert.False(t, w.failed(r, new(failure), epoch), "the old command's failure is not the new one's")
	w.pending = 1
	assert.False(t, w.mayStart(epoch), "the old process still has its memory")
}
