//go:build long

package soak

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/test/proc"
)

// heapSlack allows for what is made once and kept: each model's histograms, and
// the runtime's descriptors for the most goroutines and sockets there ever were.
// Over 200,000 requests it is about five bytes for each.
const heapSlack = proc.MiB

// A rest is the state of an activator that has no requests.
type rest struct {
	inFlight, held, buffered float64
	goroutines, files        float64
	liveHeap                 proc.Bytes
}

// measureRest finds the live heap of a binary that cannot be told to collect.
// Scrapes make garbage, so it scrapes through several collections, which also
// empty every sync.Pool, and takes the least that it sees.
func measureRest(ctx context.Context, activator *proc.Process) (rest, error) {
	const collections = 6
	err := proc.Await(ctx, 10*time.Second, func() error { return activator.Expect(ctx, "rouse_ready_pods", len(models)) })
	if err != nil {
		return rest{}, err
	}
	r := rest{liveHeap: proc.Bytes(math.Inf(1))}
	var goroutines, files []float64 // Those of a scrape or a probe come and go.
	for first := math.Inf(1); ; {
		m, err := activator.Metrics(ctx)
		if err != nil {
			return rest{}, err
		}
		r.inFlight, r.held, r.buffered = m.Get("rouse_requests_in_flight"), m.Get("rouse_requests_held"), m.Get("rouse_buffered_bytes")
		goroutines, files = append(goroutines, m.Get("go_goroutines")), append(files, m.Get("process_open_fds"))
		r.liveHeap = min(r.liveHeap, proc.Bytes(m.Get("go_memstats_heap_alloc_bytes")))

		collected := m.Get("go_gc_duration_seconds")
		if first = min(first, collected); collected >= first+collections {
			r.goroutines, r.files = median(goroutines), median(files)
			return r, nil
		}
	}
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

func (r rest) differsFrom(start rest) error {
	if r.inFlight == 0 && r.held == 0 && r.buffered == 0 &&
		r.goroutines <= start.goroutines && r.files <= start.files && r.liveHeap <= start.liveHeap+heapSlack {
		return nil
	}
	return fmt.Errorf("the activator did not come to rest: %v", r)
}

func (r rest) String() string {
	return fmt.Sprintf("%v in flight, %v held, %v bytes buffered, %v goroutines, %v open files, %v of live heap",
		r.inFlight, r.held, r.buffered, r.goroutines, r.files, r.liveHeap)
}
