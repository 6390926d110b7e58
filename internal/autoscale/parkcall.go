package autoscale

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/park"
	"github.com/rouse-scaler/rouse/internal/podclient"
)

// A call is one round of calls to a workload's servers. Its methods are called
// with the Parker's mutex held, and return at once.
type call struct {
	*Parker
	*watch
	workload *catalog.Workload
	pods     []catalog.Pod
	id       string
	limit    time.Duration
}

// parkOnceDrained parks the one replica, when every activator has said that it has
// no request there and will send none.
func (c call) parkOnceDrained(ctx context.Context, now time.Time) {
	var obstacle error
	if n := c.workload.Status().Counts.Running; n > 1 {
		obstacle = fmt.Errorf("it still has %d replicas", n)
	}
	loads := c.loads(c.workload.Model, now)
	for _, pod := range c.pods {
		if loads[pod.Name].Open > 0 {
			c.blockedSince = time.Time{}
			return
		} else if !loads[pod.Name].Draining {
			obstacle = errors.New("not every activator has drained it")
		}
	}
	switch {
	case obstacle == nil:
		c.change(ctx, pool.Parking, pool.Asleep, "park", c.client.Park)
	case c.blockedSince.IsZero():
		c.blockedSince = now
	case now.Sub(c.blockedSince) >= c.limit:
		c.change(ctx, pool.Parking, pool.Asleep, "park", func(context.Context, park.Server) error { return obstacle })
	}
}

func (c call) unpark(ctx context.Context, stage pool.ParkState) {
	if c.settings.Park == model.ParkOllama {
		c.limit = c.workload.Settings.WakeTimeout // There it is the whole load.
	}
	c.change(ctx, stage, pool.Awake, "unpark", c.client.Unpark)
}

// change has do bring each server to a state.
func (c call) change(ctx context.Context, stage pool.ParkState, to pool.ServerState, verb string, do func(context.Context, park.Server) error) {
	log := c.autoscaler.config.Log.With(zap.Stringer("object", c.workload.Ref))
	c.start(stage, func(servers []park.Server) (pool.ServerState, string) {
		limited, cancel := context.WithTimeout(ctx, c.limit)
		defer cancel()
		began, reached := time.Now(), false
		var err error
		for _, s := range servers {
			// Not every endpoint of a model file has a server.
			if err = do(limited, s); c.workload.Status().Static && podclient.Unreachable(err) {
				continue
			} else if reached = err == nil; !reached {
				break
			}
		}
		if reached {
			log.Info(verb+"ed a server", zap.Duration("after", time.Since(began).Round(time.Millisecond)))
			return to, ""
		}
		if ctx.Err() != nil {
			return pool.Unasked, "" // Rouse is stopping, and the next leader will call again.
		}
		log.Warn("cannot "+verb+" a server, so it is stopped", zap.Error(err))
		return pool.Failed, fmt.Sprintf("it was stopped when it failed to %s: %v", verb, err)
	})
}

// ask finds the servers' state. One that is asleep or lacks the routes stands for all.
func (c call) ask(ctx context.Context) {
	before, last := c.state, c.warning
	c.start("", func(servers []park.Server) (state pool.ServerState, warning string) {
		for _, s := range servers {
			asleep, err := c.client.Asleep(ctx, s)
			switch _, unsupported := errors.AsType[park.UnsupportedError](err); {
			case ctx.Err() != nil:
				return pool.Unasked, last
			case unsupported:
				if warning = "park has no effect: " + err.Error(); warning != last {
					c.autoscaler.config.Log.Warn(warning, zap.Stringer("object", c.workload.Ref))
				}
				return pool.Unsupported, warning
			case asleep:
				state = pool.Asleep
			case err == nil && state == pool.Silent:
				state = pool.Awake
			}
		}
		if before == pool.Unsupported && state != pool.Silent {
			return state, ""
		}
		return state, last
	})
}

// start runs do in the background, and has the pools decide on what it finds.
func (c call) start(stage pool.ParkState, do func([]park.Server) (_ pool.ServerState, warning string)) {
	servers := make([]park.Server, len(c.pods))
	for i, pod := range c.pods {
		servers[i] = park.ServerAt(pod.Addr, c.settings)
	}
	c.calling = true
	c.calls.Go(func() {
		state, warning := do(servers)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.missed || stage != "" || state != c.state || c.id != c.watch.pods {
			c.autoscaler.config.Changes.Add(c.workload.Key())
		}
		c.finding, c.warning = finding{state, c.id, stage, time.Now()}, warning
		c.calling, c.missed = false, false
	})
}
