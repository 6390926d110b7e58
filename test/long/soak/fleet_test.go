//go:build long

package soak

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/test/proc"
)

const (
	// churnInterval leaves the activator time to see each version of the file.
	churnInterval = 600 * time.Millisecond
	// preStop is how long a pod serves on after it has left the file.
	preStop     = time.Second
	gracePeriod = 2 * cancelLimit
	maxPods     = 3
)

// A fleet runs the pods and lists them in the model file. It is for one
// goroutine at a time.
type fleet struct {
	bench       *proc.Bench
	ledger      *ledger
	random      *rand.Rand
	pods        map[string][]*pod // By model, oldest first.
	terminating sync.WaitGroup

	stopped, outages int
}

func newFleet(bench *proc.Bench, ledger *ledger, seed uint64) *fleet {
	return &fleet{bench: bench, ledger: ledger, random: rand.New(rand.NewPCG(^seed, 0)), pods: map[string][]*pod{}}
}

// reset gives each model one pod.
func (f *fleet) reset() error { return f.resize(func(int) int { return 1 }) }

// churn resizes every model at random until ctx ends. One with no pod always
// gets some the next time.
func (f *fleet) churn(ctx context.Context) error {
	for proc.Sleep(ctx, churnInterval) == nil {
		err := f.resize(func(pods int) int {
			if pods > 0 && f.random.IntN(5) == 0 {
				f.outages++
				return 0
			}
			return 1 + f.random.IntN(maxPods)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) resize(next func(pods int) int) error {
	var entries []proc.Entry
	var leaving []*pod
	for _, model := range models {
		name := nameOf(model)
		size := next(len(f.pods[name]))
		for len(f.pods[name]) < size {
			p, err := startPod(name, f.ledger)
			if err != nil {
				return err
			}
			f.pods[name] = append(f.pods[name], p)
		}
		surplus := len(f.pods[name]) - size
		leaving, f.pods[name] = append(leaving, f.pods[name][:surplus]...), f.pods[name][surplus:]

		endpoints := []string{}
		for _, p := range f.pods[name] {
			endpoints = append(endpoints, p.addr)
		}
		entry := maps.Clone(model)
		entry["endpoints"] = endpoints
		entries = append(entries, entry)
	}
	err := f.bench.SetModels(entries...)
	for _, p := range leaving {
		f.stopped++
		f.terminating.Go(func() { terminate(p) })
	}
	return err
}

func terminate(p *pod) {
	time.Sleep(preStop)
	ctx, cancel := context.WithTimeout(context.Background(), gracePeriod)
	defer cancel()
	_ = p.server.Shutdown(ctx) // A request that is cut off is a fault to its client.
	_ = p.server.Close()
}

func (f *fleet) close() {
	for _, pods := range f.pods {
		for _, p := range pods {
			_ = p.server.Close()
		}
	}
	f.terminating.Wait()
}
