package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/test/cluster"
	"github.com/rouse-scaler/rouse/test/rig"
)

// What a pod takes whoever asks for it, and so is left out of the cost.
const (
	stopTime = time.Second
	loadTime = time.Second
)

// A pool is an install whose models outnumber its GPUs.
type pool struct {
	*rig.Install
	gpus   *cluster.GPUs
	asleep []string // the next to be asked for first
}

// fill deploys the models and wakes as many as are to be resident.
func (p *pool) fill(ctx context.Context, models, resident int) error {
	timers := scaledobject.PoolTimers // As rouse init sets a pooled model up.
	if *direct {
		timers = scaledobject.DefaultTimers
	}
	var all []rig.Model
	for i := range models {
		name := fmt.Sprint("model-", i)
		all = append(all, rig.Model{
			Name: name, GPUs: 1, StopTime: stopTime, LoadTime: loadTime,
			Settings: rig.Fields{"pool": "main", "minStay": 0, "maxReplicas": 1},
			Spec:     rig.Fields{"pollingInterval": timers.Poll.Seconds(), "cooldownPeriod": timers.Cooldown.Seconds()},
		})
		p.asleep = append(p.asleep, name)
	}
	if err := p.Deploy(ctx, all...); err != nil {
		return err
	}
	for range resident {
		if call := p.wake(ctx); call.Err != nil {
			return call.Err
		}
	}
	return nil
}

func (p *pool) wake(ctx context.Context) rig.Call {
	name := p.asleep[0]
	p.asleep = p.asleep[1:]
	return p.Chat(ctx, rig.Request{Model: name, Tokens: 1})
}

// A swap is a request, the pod that made room for it, and the one that answered.
type swap struct {
	call            rig.Call
	evicted, loaded cluster.Claim
}

// swap asks for a sleeping model while every resident one is idle.
func (p *pool) swap(ctx context.Context) (s swap, err error) {
	// A swap begins at one of KEDA's polls. Without the random part, the next
	// request would always come at the same point between two.
	if err := rig.Sleep(ctx, 500*time.Millisecond+rand.N(time.Second)); err != nil {
		return s, err
	}
	before := len(p.gpus.Claims())
	if s.call = p.wake(ctx); s.call.Err != nil {
		return s, s.call.Err
	}
	// The news that the pod is ready can reach Rouse first.
	var claims []cluster.Claim
	err = rig.Await(ctx, func() error {
		if claims = p.gpus.Claims(); !slices.ContainsFunc(claims[before:], func(c cluster.Claim) bool { return !c.Ready.IsZero() }) {
			return errors.New("no new pod is ready")
		}
		return nil
	})
	if err != nil {
		return s, err
	}
	loaded := claims[before:]
	evicted := slices.DeleteFunc(claims[:before], func(c cluster.Claim) bool { return c.Deleted.Before(s.call.Sent) })
	if len(loaded) != 1 || len(evicted) != 1 {
		return s, fmt.Errorf("want one pod swapped for another, got %+v for %+v", loaded, evicted)
	}
	s.evicted, s.loaded = evicted[0], loaded[0]
	p.asleep = append(p.asleep, s.evicted.App)
	return s, nil
}
