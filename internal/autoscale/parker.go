package autoscale

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/park"
)

const (
	// A server is asked at each sweep while its answer may change a decision, and otherwise seldom.
	askOften  = 500 * time.Millisecond
	askSeldom = 10 * time.Second
	// leastParkTimeout is the time for a call to a model that loads quickly, or whose load time is unknown.
	leastParkTimeout = 30 * time.Second
)

// A Parker is the actuator that parks and unparks servers, as the pools' stored
// decision says. Every scaler asks the servers for their state, but only the leader
// changes it. Calls are harmless to repeat, so a new leader makes them again.
type Parker struct {
	autoscaler *Autoscaler
	client     *park.Client
	loads      func(*catalog.Model, time.Time) map[string]model.PodLoad
	calls      sync.WaitGroup

	mu      sync.Mutex
	watches map[model.Ref]*watch
}

// A watch is what is known of one workload's servers. The Parker's mutex guards it.
type watch struct {
	// settings are the last that had park, so that a server can be woken after that is removed.
	settings *model.Settings
	finding
	warning string

	blockedSince    time.Time // When parking began to wait for something other than a request.
	calling, missed bool      // missed means that a decision came during the call.
}

// A finding is the result of one call.
type finding struct {
	state pool.ServerState
	pods  string         // Those that it is about.
	stage pool.ParkState // Parking or Unparking, if it was the call of that stage.
	at    time.Time
}

// NewParker returns an actuator, whose Wait must be called after the last Apply.
func NewParker(a *Autoscaler, c *park.Client, loads func(*catalog.Model, time.Time) map[string]model.PodLoad) *Parker {
	return &Parker{autoscaler: a, client: c, loads: loads, watches: map[model.Ref]*watch{}}
}

// Wait returns when the calls that Apply started have ended.
func (p *Parker) Wait() { p.calls.Wait() }

// readyPods returns the pods that can be called, and a text that changes when they do.
func readyPods(w *catalog.Workload) (pods []catalog.Pod, id string) {
	s := w.Status()
	for _, pod := range s.Pods {
		// Its Service may select the pods of another workload too.
		if pod.State == catalog.Ready && (s.Owned == nil || owns(w, pod.Name)) {
			pods = append(pods, pod)
		}
	}
	if pods == nil || s.Ready() == 0 {
		return nil, ""
	}
	return pods, fmt.Sprint(s.Ready(), s.Newest.UnixNano(), pods)
}

// State is for Config.Servers.
func (p *Parker) State(w *catalog.Workload) pool.ServerState {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.watches[w.Ref]
	if at == nil && w.Settings.Park == "" {
		return pool.Silent
	}
	_, id := readyPods(w)
	switch stage := p.autoscaler.Pools.Allocation(w.Group).Park; {
	case id == "":
		return pool.Silent
	case at == nil || at.pods != id, hasCall(stage) && at.stage != stage:
		return pool.Unasked
	}
	return at.state
}

func hasCall(stage pool.ParkState) bool { return stage == pool.Parking || stage == pool.Unparking }

// Warning says why a workload's servers cannot be parked, or is empty.
func (p *Parker) Warning(w *catalog.Workload) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := p.watches[w.Ref]; at != nil && w.Settings.Park != "" {
		return at.warning
	}
	return ""
}

// Apply starts the next call to a workload's servers, if one is due.
func (p *Parker) Apply(ctx context.Context, d Decision) {
	a, w, now := p.autoscaler, d.Workload, time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.watches[w.Ref]
	if at == nil && w.Settings.Park == "" {
		return
	} else if at == nil {
		at = &watch{}
		p.watches[w.Ref] = at
	}
	if w.Settings.Park != "" {
		at.settings = &w.Settings
	}
	pods, id := readyPods(w)
	allocation, acts := a.Pools.Allocation(w.Group), a.Pools.Leading() && a.config.Demand.Settled()
	if !acts || allocation.Park != pool.Parking {
		at.blockedSince = time.Time{}
	}
	if !acts {
		at.stage = ""
	}
	c := call{Parker: p, watch: at, workload: w, pods: pods, id: id, limit: p.timeout(d)}

	switch stage, known := allocation.Park, at.pods == id; {
	case at.calling:
		at.missed = true
	case w.Settings.Park == "" && stage == "" && (pods == nil || known && at.state == pool.Awake):
		delete(p.watches, w.Ref)
	case pods == nil:
		at.finding = finding{}
	case hasCall(stage) && (!acts || known && at.stage == stage):
	case stage == pool.Parking:
		c.parkOnceDrained(ctx, now)
	case stage == pool.Unparking:
		c.unpark(ctx, stage)
	case acts && known && at.state == pool.Asleep && (allocation.Replicas != nil || w.Group == nil):
		c.unpark(ctx, "") // It has its room, as an Ollama that has just started does.
	case !known || now.Sub(at.at) >= at.askInterval(d):
		c.ask(ctx)
	}
}

func (at *watch) askInterval(d Decision) time.Duration {
	if (at.state == pool.Awake || at.state == pool.Unsupported) && !d.Waking && !d.Parked() {
		return askSeldom
	}
	return askOften
}

// timeout bounds a call by what the alternative costs, which is to load the model again.
func (p *Parker) timeout(d Decision) time.Duration {
	return min(max(2*p.autoscaler.LoadTime(d.Workload, d.Demand), leastParkTimeout), d.Workload.Settings.WakeTimeout)
}

// Prune forgets the workloads that are gone, and returns how many they were.
func (p *Parker) Prune(time.Time) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	table, before := p.autoscaler.config.Catalog.Table(), len(p.watches)
	maps.DeleteFunc(p.watches, func(ref model.Ref, _ *watch) bool { return table.Workload(ref) == nil })
	return before - len(p.watches)
}
