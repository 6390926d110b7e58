// Package dispatch hands out a model's pods to its requests, and queues the
// requests while no pod has room.
package dispatch

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// Config is what a Gate needs to know about its model.
type Config struct {
	Groups  []Group
	MaxHeld int
	// Refusal, if set, is the answer to a request that finds no ready pod.
	Refusal error
}

// A Group is the pods of one workload. A model has one for each variant.
type Group struct {
	Name     string
	Settings *model.Settings
	Workload *catalog.Status
}

// A Checker returns the status of a GET of path at addr, or 0 if there is none.
type Checker func(ctx context.Context, addr, path string) int

// A Status is the state of a gate.
type Status struct {
	Held  int
	Ready bool // A new request would find a pod, or a place in line for one.
	// Drained means that the pods which a pause concerns have nothing left to do.
	Drained bool
}

// An Observer learns of each change. It is called with the gate locked.
type Observer func(Status)

// Hooks tie a gate to the rest of the activator.
type Hooks struct {
	Check   Checker
	Observe Observer
	// Passed is told of a pod that has begun to take requests. It is called with
	// the gate locked.
	Passed func(Target)
}

// A Gate guards the pods of one model.
type Gate struct {
	hooks        Hooks
	maxHeldBytes int64
	checks       sync.WaitGroup

	mu        sync.Mutex
	config    Config
	pods      []*pod
	turn      float64 // That of the pod that was picked last.
	sequence  uint64  // Grows with each lease and each failure.
	restEnds  *time.Timer
	queue     list.List // Of *Ticket, oldest first.
	heldBytes int64
	leased    int // The sum of the pods' open requests.
	work      model.Work
	counted   time.Time // Up to when work is.
	leaving   []string
	paused    bool
	peers     model.Usage
}

// New returns a gate with no pods. The bodies of the requests that it holds
// add up to at most maxHeldBytes.
func New(hooks Hooks, maxHeldBytes int64) *Gate {
	return &Gate{hooks: hooks, maxHeldBytes: maxHeldBytes}
}

// Configure applies a change of settings or pods. Open leases stay valid.
func (g *Gate) Configure(config Config) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.config = config

	known := make(map[string]*pod, len(g.pods))
	for _, p := range g.pods {
		known[p.Addr], p.listed = p, false
	}
	for _, group := range config.Groups {
		for _, listing := range group.Workload.Targets() {
			p := known[listing.Addr]
			if p == nil {
				p = &pod{nudge: make(chan struct{}, 1)}
				g.pods, known[listing.Addr] = append(g.pods, p), p
			}
			if p.Ready && !listing.Ready {
				p.passed = false
			}
			p.Pod, p.Group, p.listed = listing, group, true
		}
	}
	g.settle()
}

// Close refuses all held and future requests with err, until the next
// Configure.
func (g *Gate) Close(err error) {
	g.Configure(Config{Refusal: err})
}

// Pause holds new requests even while pods are ready, or ends that. Those that
// are already in line are still served. The groups named in leaving get no more
// requests in any case.
func (g *Gate) Pause(paused bool, leaving []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for e := g.queue.Front(); e != nil && paused != g.paused; e = e.Next() {
		e.Value.(*Ticket).late = false
	}
	g.paused, g.leaving = paused, leaving
	g.settle()
}

// Wait returns once a closed gate has stopped checking pods.
func (g *Gate) Wait() { g.checks.Wait() }

// Try returns a lease on the pod with the fewest open requests, or nil if no
// pod has room or other requests are waiting.
func (g *Gate) Try() *Lease {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.queue.Len() > 0 || g.paused {
		return nil
	}
	return g.lease()
}

// Serving reports whether new requests get a pod, now or when one has room.
func (g *Gate) Serving() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.paused && slices.ContainsFunc(g.pods, (*pod).usable)
}

// Loading reports whether a pod answered its last check but is not ready.
func (g *Gate) Loading() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.pods, func(p *pod) bool { return p.listed && p.loading })
}

// Ready returns the number of pods that take requests: in the group with these
// settings, or in all if nil.
func (g *Gate) Ready(group *model.Settings) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	n := 0
	for _, p := range g.pods {
		if p.usable() && (group == nil || group == p.Settings) {
			n += p.Size()
		}
	}
	return n
}

// Work returns the time that requests have spent on pods.
func (g *Gate) Work() model.Work {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.count(time.Now())
	return g.work
}

func (g *Gate) count(now time.Time) {
	g.work.Busy(g.leased, now.Sub(g.counted))
	g.counted = now
}

// settle restores the gate's invariants after any change: no request waits
// while a pod has room, and each pod that needs checking is being checked.
func (g *Gate) settle() {
	now := time.Now()
	// A pod that is no longer listed stays while it has requests, so that it
	// is not taken for an idle one if it comes back.
	g.pods = slices.DeleteFunc(g.pods, func(p *pod) bool {
		if !p.listed {
			p.passed = false
			p.stopChecking()
		}
		return !p.listed && p.open == 0
	})
	drained := g.paused || len(g.leaving) > 0
	for _, p := range g.pods {
		p.leaving = slices.Contains(g.leaving, p.Name)
		drained = drained && (!p.leaving || p.open == 0)
	}
	// Once the kubelet vouches for some pod, its word goes for all of them.
	if slices.ContainsFunc(g.pods, func(p *pod) bool { return p.Ready && p.usable() }) {
		for _, p := range g.pods {
			p.passed = p.passed && p.Ready
		}
	}

	ready := slices.ContainsFunc(g.pods, (*pod).usable)
	owed := false // A request from before the pause is still in line.
	for g.queue.Len() > 0 {
		t := g.queue.Front().Value.(*Ticket)
		var lease *Lease
		if !t.late {
			lease = g.lease()
		}
		if lease == nil && (ready || g.config.Refusal == nil) {
			owed = ready && !t.late
			break
		}
		t.resolve(lease)
	}
	g.hooks.Observe(Status{Held: g.queue.Len(), Ready: ready && !g.paused, Drained: drained && (!g.paused || g.leased == 0 && !owed)})

	starved := !ready && g.queue.Len() > 0
	for _, p := range g.pods {
		g.schedule(p, starved)
	}
	g.settleAfterRest(now)
}
