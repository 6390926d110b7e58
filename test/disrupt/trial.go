package disrupt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rouse-scaler/rouse/test/rig"
)

// A Trial is one disruption under load.
type Trial struct {
	Disruption
	// Streams are the long ones, which begin before the disruption. Each lasts at least Length.
	Streams int
	Length  time.Duration
	// ShortRPS is the rate of short streams during the disruption, or 0. They meet
	// pods that an activator does not yet know to be terminating.
	ShortRPS float64
}

// A Fate is what became of a pod that was there when a trial began.
type Fate struct {
	// Busy is set if it had one of the long streams.
	Busy bool
	// Told is when it was first seen terminating, and Gone when it was first missing.
	// Both are zero if it stayed.
	Told, Gone time.Time
}

// An Outcome is the result of a trial.
type Outcome struct {
	Long, Short rig.Calls
	Pods        []Fate
	// Due is the earliest that a whole long stream can have ended.
	Due time.Time
}

// Try brings the model to its full size and runs a trial. A stream that fails is in
// the outcome, and is not an error.
func (m *Model) Try(ctx context.Context, t Trial) (o Outcome, err error) {
	pods, err := m.restore(ctx)
	if err != nil {
		return o, err
	}
	o.Due = time.Now().Add(t.Length)
	awaitLong := m.beginStreams(ctx, t.Streams, t.Length)
	defer func() { o.Long = awaitLong() }()

	o.Pods = make([]Fate, len(pods))
	for i, pod := range pods {
		if o.Pods[i].Busy, err = isBusy(ctx, pod); err != nil {
			return o, err
		}
	}
	busy := slices.IndexFunc(o.Pods, func(f Fate) bool { return f.Busy })
	if busy < 0 {
		return o, errors.Join(errors.New("no pod is streaming"), awaitLong().Err())
	}
	if t.ShortRPS > 0 {
		stop := m.in.Load(ctx, m.request(5*tokenTime), t.ShortRPS)
		defer func() { o.Short = stop() }()
	}
	if err := t.begin(ctx, m, pods[busy].Name); err != nil {
		return o, err
	}
	return o, m.follow(ctx, pods, o.Pods, t.Removes)
}

// beginStreams returns once each stream has its first token, or has failed.
func (m *Model) beginStreams(ctx context.Context, n int, length time.Duration) (await func() rig.Calls) {
	calls := make(rig.Calls, n)
	var begun, ended sync.WaitGroup
	begun.Add(n)
	for i := range calls {
		req := m.request(length)
		req.Begun = sync.OnceFunc(begun.Done)
		ended.Go(func() {
			defer req.Begun()
			calls[i] = m.in.Chat(ctx, req)
		})
	}
	begun.Wait()
	return func() rig.Calls {
		ended.Wait()
		return calls
	}
}

// follow fills in the pods' fates, until so many of them have gone.
func (m *Model) follow(ctx context.Context, pods []corev1.Pod, fates []Fate, removes int) error {
	return rig.Await(ctx, func() error {
		present, err := m.pods(ctx)
		if err != nil {
			return err
		}
		now, gone := time.Now(), 0
		for i, pod := range pods {
			fate := &fates[i]
			at := slices.IndexFunc(present, func(p corev1.Pod) bool { return p.UID == pod.UID })
			if fate.Told.IsZero() && (at < 0 || present[at].DeletionTimestamp != nil) {
				fate.Told = now
			}
			if at < 0 {
				if gone++; fate.Gone.IsZero() {
					fate.Gone = now
				}
			}
		}
		if gone < removes {
			return fmt.Errorf("%d pods of %s have gone, of %d", gone, m.name, removes)
		}
		return nil
	})
}
