package proxy

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/podclient"
)

// This file keeps a pod busy for as long as it works on a job that has outlived its
// request: a response with "background": true, or a video.

type jobs struct {
	ctx      context.Context // It ends when the handler is closed.
	stop     context.CancelFunc
	mu       sync.Mutex // Held to start a job, or to stop all.
	watching sync.WaitGroup
}

func (j *jobs) close() {
	j.mu.Lock()
	j.stop()
	j.mu.Unlock()
	j.watching.Wait()
}

// A cutFunc is the holder of a job's lease.
type cutFunc func()

func (f cutFunc) Cut() { f() }

// followJob must be called before the request's own lease ends, so that the pod never looks idle.
func (x *exchange) followJob(lease *activator.Lease) {
	x.jobs.mu.Lock()
	defer x.jobs.mu.Unlock()
	if x.jobs.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(x.jobs.ctx)
	job, ok := lease.Extend(cutFunc(cancel))
	if !ok {
		cancel()
		return
	}
	question := podclient.Call{
		Addr:   lease.Addr,
		Path:   x.job.Path,
		Host:   x.hostFor(lease.Pod),
		H2C:    lease.H2C,
		Header: x.lookupHeader(true),
	}
	responses := x.responses
	x.jobs.watching.Go(func() {
		defer cancel()
		if !responses.AwaitJob(ctx, question) {
			job.End(dispatch.Unmeasured)
			return
		}
		keepResult(ctx, job, cutFunc(cancel))
	})
}

// fetchTime is how long a client has to fetch a job's result before a drain may take its pod.
const fetchTime = 30 * time.Second

// keepResult ends a job's lease, and holds up any drain of its pod for fetchTime.
func keepResult(ctx context.Context, job *activator.Lease, holder activator.Cutter) {
	visit, ok := job.Linger(holder)
	job.End(dispatch.Unmeasured)
	if !ok {
		return
	}
	defer visit.End(dispatch.Unmeasured)
	select {
	case <-ctx.Done():
	case <-time.After(fetchTime):
	}
}

// lookupHeader returns the headers of Rouse's own question about what the request refers to.
func (x *exchange) lookupHeader(withCredentials bool) http.Header {
	header := http.Header{"User-Agent": {"rouse-lookup"}}
	for _, name := range credentials {
		if values := x.r.Header[name]; values != nil && withCredentials {
			header[name] = values
		}
	}
	return header
}
