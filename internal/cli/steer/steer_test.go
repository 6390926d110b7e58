package steer

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// A script is a cluster whose model changes with the seconds since the start.
type script struct {
	at       func(s *script, second int, m *status.Model)
	object   scaledobject.Object
	stopErr  error
	until    time.Time
	replicas int
	slept    bool
	stopped  bool
	said     []string
}

func (s *script) ScaledObject(context.Context, model.Ref) (*scaledobject.Object, error) {
	return &s.object, nil
}

func (s *script) OrderWake(_ context.Context, _ model.Ref, replicas int, until time.Time) error {
	s.replicas, s.until = replicas, until
	return nil
}

func (s *script) OrderSleep(context.Context, model.Ref, time.Time) error {
	s.slept = true
	return nil
}

func (s *script) StopTarget(context.Context, *scaledobject.Object) error {
	s.stopped = s.stopErr == nil
	return s.stopErr
}

func (s *script) run(t *testing.T, order func(context.Context, *Model) error) (err error) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		fetch := func(context.Context) (*status.Status, error) {
			m := status.Model{Namespace: "ns", Name: "m", Model: "m", MinReplicasOnWake: 2, MaxReplicas: 4, Health: &status.Health{}}
			s.at(s, int(time.Since(began).Seconds()), &m)
			return &status.Status{Models: []status.Model{m}}, nil
		}
		first, _ := fetch(t.Context())
		m, pickErr := Pick(first, Config{Orders: s, Fetch: fetch, Say: func(text string) { s.said = append(s.said, text) }})
		require.NoError(t, pickErr)
		err = order(t.Context(), m)
	})
	return err
}

func wake(replicas int) func(context.Context, *Model) error {
	return func(ctx context.Context, m *Model) error { return m.Wake(ctx, replicas, time.Minute) }
}

func sleep(ctx context.Context, m *Model) error { return m.Sleep(ctx) }

func TestWakeShowsEachStageOnce(t *testing.T) {
	s := &script{at: func(s *script, second int, m *status.Model) {
		if m.KeptUntil, m.ReadyReplicas, m.Reason = s.until, second/20, "ordered"; second < 20 {
			m.Wait = &status.Wait{Cause: wait.Loading, Message: "loading for " + (time.Duration(second) * time.Second).String()}
		}
	}}
	require.NoError(t, s.run(t, wake(0)))
	assert.Equal(t, 2, s.replicas)
	assert.Equal(t, []string{"0 of 2 ready: loading for 0s", "1 of 2 ready: ordered", "m is ready after 40s: 2 of 2 replicas."}, s.said[1:])
}

func TestWakeThatFailsSaysWhy(t *testing.T) {
	for want, at := range map[string]func(*script, int, *status.Model){
		"cannot wake: bad key": func(_ *script, _ int, m *status.Model) { m.State, m.Error = status.Unavailable, "bad key" },
		"time was up: in line": func(s *script, _ int, m *status.Model) { m.KeptUntil, m.Reason = s.until, "in line" },
		"not in force":         func(*script, int, *status.Model) {},
		"above the 2":          func(_ *script, _ int, m *status.Model) { m.MaxReplicas = 2 },
	} {
		assert.ErrorContains(t, (&script{at: at}).run(t, wake(3)), want)
	}
}

// streaming is a model whose request ends after a minute.
func streaming(s *script, second int, m *status.Model) {
	if m.PutToSleep, m.DesiredReplicas = s.slept, new(0); second < 60 {
		m.InFlight, m.DesiredReplicas = 1, new(1)
	}
	if !s.stopped {
		m.Replicas = 1
	} else if second < 60 {
		panic("it was stopped with a request open")
	}
}

func TestSleepWaitsForRequestsAndThenStops(t *testing.T) {
	s := &script{at: streaming}
	require.NoError(t, s.run(t, sleep))
	assert.Equal(t, []string{"Waiting for its open requests: 1.", "m is asleep. Its GPUs are free once its pods have exited."}, s.said)
}

func TestSleepOutlastsASlowParking(t *testing.T) {
	s := &script{at: func(s *script, second int, m *status.Model) {
		if m.PutToSleep, m.State, m.DesiredReplicas = s.slept, status.Draining, new(0); second < 25 {
			m.DesiredReplicas = new(1)
		}
		if !s.stopped {
			m.Replicas = 1
		}
	}}
	require.NoError(t, s.run(t, sleep))
	assert.Equal(t, []string{"Waiting for it to give up its room in the pool.", "m is asleep. Its GPUs are free once its pods have exited."}, s.said)
}

func TestSleepStopsAgainWhatTheHPAPutsBack(t *testing.T) {
	var putBack bool
	s := &script{at: func(s *script, _ int, m *status.Model) {
		if m.PutToSleep, m.DesiredReplicas = s.slept, new(0); !s.stopped {
			m.Replicas = 1
		} else if !putBack {
			putBack, s.stopped = true, false
		}
	}}
	require.NoError(t, s.run(t, sleep))
	assert.True(t, putBack)
	assert.True(t, s.stopped)
}

func TestSleepThatFailsSaysWhy(t *testing.T) {
	for want, change := range map[string]func(*script){
		"minReplicaCount of 1": func(s *script) { s.object.Spec.MinReplicaCount = 1 },
		"is paused":            func(s *script) { s.object.Annotations = map[string]string{"autoscaling.keda.sh/paused": ""} },
		"another trigger":      func(s *script) { s.object.Spec.Triggers = make([]scaledobject.Trigger, 2) },
		"cooldown of 5m0s":     func(s *script) { s.stopErr = errors.New("forbidden") },
		"a new request": func(s *script) {
			s.at = func(s *script, second int, m *status.Model) { streaming(s, 0, m); m.PutToSleep = second < 5 }
		},
		"stays up: its schedule": func(s *script) {
			s.at = func(s *script, _ int, m *status.Model) { streaming(s, 0, m); m.InFlight, m.Reason = 0, "its schedule" }
		},
	} {
		s := &script{at: streaming}
		change(s)
		assert.ErrorContains(t, s.run(t, sleep), want)
		assert.False(t, s.stopped, want)
	}
}

func TestNameOfTwoModelsIsRefused(t *testing.T) {
	_, err := Pick(&status.Status{Models: []status.Model{{Namespace: "a", Model: "m"}, {Namespace: "b", Model: "m"}}}, Config{})
	assert.ErrorContains(t, err, "a/m or b/m")
}
