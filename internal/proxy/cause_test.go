package proxy

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// A scriptedWait goes through its phases in turn.
type scriptedWait struct {
	start  time.Time
	phases []causeShare
}

func (s scriptedWait) Why(now time.Time) wait.Wait {
	end := s.start
	for _, phase := range s.phases {
		end = end.Add(phase.took)
		if now.Before(end) {
			return wait.Wait{Cause: phase.cause}
		}
	}
	return wait.Wait{}
}

func TestCauseIsThatOfMostOfTheWait(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		phases []causeShare
		want   wait.Cause
	}{
		"short wait":       {[]causeShare{{wait.Unparking, s / 10}}, wait.Unparking},
		"long last phase":  {[]causeShare{{wait.Starting, s}, {wait.Loading, 9 * s}}, wait.Loading},
		"short last phase": {[]causeShare{{wait.Pool, 60 * s}, {wait.Starting, s}, {wait.Loading, 9 * s}}, wait.Pool},
		"close call":       {[]causeShare{{wait.NoGPU, 300 * s}, {wait.Loading, 280 * s}}, wait.NoGPU},
		"cause that returns": {
			[]causeShare{{wait.Loading, 30 * s}, {wait.CrashLoop, 40 * s}, {wait.Loading, 30 * s}}, wait.Loading,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				watch := watchCause(scriptedWait{time.Now(), c.phases})
				for _, phase := range c.phases {
					time.Sleep(phase.took)
				}
				assert.Equal(t, c.want, watch.stop())
			})
		})
	}
}
