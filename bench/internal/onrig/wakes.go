package onrig

import (
	"context"
	"fmt"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/test/rig"
)

// Wakes is how many TimeWakes times.
const Wakes = 20

// KEDA never polls the model, so that each wake is the work of a push.
var sleeper = rig.Model{
	Name:     "llama",
	Settings: rig.Fields{"window": "1s", "maxReplicas": 1},
	Spec:     rig.Fields{"pollingInterval": 3600},
}

// TimeWakes deploys one model, and returns the times from a request while it
// sleeps until its Deployment has "replicas: 1".
func TimeWakes(ctx context.Context, in *rig.Install) (times []time.Duration, err error) {
	if err := in.Deploy(ctx, sleeper); err != nil {
		return nil, err
	}
	history, err := in.Watch(ctx, sleeper.Name)
	if err != nil {
		return nil, err
	}
	for range Wakes {
		if err := putToSleep(ctx, in); err != nil {
			return nil, err
		}
		if _, err := history.Await(0); err != nil {
			return nil, err
		}
		// The looks at the status, which can be large, must not delay the wake.
		if err := rig.Sleep(ctx, 300*time.Millisecond); err != nil {
			return nil, err
		}
		call := in.Chat(ctx, rig.Request{Model: sleeper.Name, Tokens: 1})
		if call.Err != nil {
			return nil, call.Err
		}
		woke, err := history.Await(1)
		if err != nil {
			return nil, err
		}
		times = append(times, woke.Sub(call.Sent))
	}
	return times, nil
}

// putToSleep does what KEDA would at its next poll.
func putToSleep(ctx context.Context, in *rig.Install) error {
	err := awaitAll(ctx, in.Scalers, func(m status.Model) bool { return m.DesiredReplicas != nil && *m.DesiredReplicas == 0 })
	if err != nil {
		return err
	}
	if err := in.ApplyWorkload(ctx, sleeper); err != nil {
		return err
	}
	return awaitAll(ctx, in.Processes(), func(m status.Model) bool { return m.State == status.Asleep })
}

func awaitAll(ctx context.Context, processes []*rig.Process, done func(status.Model) bool) error {
	return rig.Await(ctx, func() error {
		for _, p := range processes {
			if got, err := p.Model(ctx, sleeper.Name); err != nil {
				return err
			} else if !done(got) {
				return fmt.Errorf("%s has %+v", p.Name, got)
			}
		}
		return nil
	})
}
