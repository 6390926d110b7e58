// Package accesslog writes one line of JSON for each request that was counted,
// in the form that rouse replay reads. Of what a client wrote, it holds only the request's id.
package accesslog

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/internal/proxy/usage"
)

// version is that of the format. Fields may be added without changing it.
const version = 1

// An Entry is one request.
type Entry struct {
	ID        string
	Arrived   time.Time
	Model     model.Key
	Tenant    string
	Batch     bool
	Status    int
	Held      time.Duration
	WaitCause wait.Cause
	// These are empty for a request that never reached a pod.
	Workload, Pod string
	OnPod         time.Duration
	// Remote is the one that had it in place of a pod, if any.
	Remote string
	// FirstToken is from its arrival, and zero unless it was a stream that had one.
	FirstToken time.Duration
	Usage      usage.Result
}

// A Log never makes a request wait for the disk. If that cannot keep up, it
// drops entries and says so.
type Log struct {
	entries chan Entry
	dropped atomic.Int64
}

// New returns a log that only buffers until Run.
func New() *Log { return &Log{entries: make(chan Entry, 16<<10)} }

// Add records a request. A nil log does nothing.
func (l *Log) Add(e Entry) {
	if l == nil {
		return
	}
	select {
	case l.entries <- e:
	default:
		l.dropped.Add(1)
	}
}

// Run writes to w until ctx ends, and then what is left.
func (l *Log) Run(ctx context.Context, w io.Writer, log *zap.Logger) {
	const batch = 32 << 10
	out := bufio.NewWriterSize(w, 2*batch)
	encoder := json.NewEncoder(out)
	for {
		var e Entry
		select {
		case e = <-l.entries:
		case <-ctx.Done():
			if len(l.entries) == 0 {
				return
			}
			e = <-l.entries
		}
		_ = encoder.Encode(line(e)) // Flush has the error.
		if len(l.entries) > 0 && out.Buffered() < batch {
			continue
		}
		if err := out.Flush(); err != nil {
			log.Error("cannot write the access log", zap.Error(err))
			out.Reset(w)
		}
		if n := l.dropped.Swap(0); n > 0 {
			log.Warn("the access log could not keep up", zap.Int64("dropped", n))
		}
	}
}

type record struct {
	Version   int       `json:"v"`
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	Model     string    `json:"model"`
	Status    int       `json:"status"`
	Held      float64   `json:"held"`
	Duration  float64   `json:"duration,omitempty"`
	Tenant    string    `json:"tenant"`
	// These are absent if the answer had no usage, which is not the same as zero.
	Input  *uint64 `json:"input_tokens,omitempty"`
	Output *uint64 `json:"output_tokens,omitempty"`
	Cached *uint64 `json:"cached_tokens,omitempty"`

	ID         string     `json:"request_id"`
	Workload   string     `json:"workload,omitempty"`
	Pod        string     `json:"pod,omitempty"`
	Remote     string     `json:"remote,omitempty"`
	FirstToken float64    `json:"first_token,omitempty"`
	WaitCause  wait.Cause `json:"wait_cause,omitempty"`
	Class      string     `json:"class,omitempty"`
}

func line(e Entry) record {
	seconds := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }
	r := record{
		Version:    version,
		Time:       e.Arrived.UTC(),
		Namespace:  e.Model.Namespace,
		Model:      e.Model.Name,
		Status:     e.Status,
		Held:       seconds(e.Held),
		Duration:   seconds(e.OnPod),
		Tenant:     e.Tenant,
		ID:         e.ID,
		Workload:   e.Workload,
		Pod:        e.Pod,
		Remote:     e.Remote,
		FirstToken: seconds(e.FirstToken),
		WaitCause:  e.WaitCause,
	}
	if e.Batch {
		r.Class = model.BatchClass
	}
	if u := e.Usage; u.Found {
		r.Input, r.Output, r.Cached = &u.Input, &u.Output, &u.Cached
	}
	return r
}
