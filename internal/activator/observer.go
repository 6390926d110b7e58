package activator

import (
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/model"
)

// An Observer is a capacity.Observer that is safe for concurrent use. It also keeps a model's recent latency.
type Observer struct {
	mu   sync.Mutex
	pods capacity.Observer

	// latency has the period that is under way, and then the one before.
	latency [2]model.Latency
	period  time.Time
}

// latencyPeriod has the two periods together last a model.OutcomeWindow, on average.
const latencyPeriod = model.OutcomeWindow * 2 / 3

// Observer returns that of the model whose pod the lease is on.
func (l *Lease) Observer() *Observer { return &l.model.Observer }

// Sent records that a request has gone to a pod. Ended must follow.
func (o *Observer) Sent(r *capacity.Request, addr string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pods.Sent(r, addr, time.Now())
}

// Began records a stream's first token.
func (o *Observer) Began(r *capacity.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pods.Began(r, time.Now())
}

// Ended records that a request has left its pod.
func (o *Observer) Ended(r *capacity.Request, result capacity.Result) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pods.Ended(r, result, time.Now())
}

// Samples is that of capacity.Observer.
func (o *Observer) Samples() []capacity.Sample {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.pods.Samples(time.Now())
}

// FirstToken records how long a stream waited for that, in all and on its pod.
func (m *Model) FirstToken(inAll, inServer time.Duration) {
	m.Series.get().firstToken.Observe(inAll.Seconds())
	m.Observer.withLatency(func(l *model.Latency) {
		l.FirstToken.Add(inAll)
		l.InServer.Add(inServer)
	})
}

// PerToken records the mean time for each further token of a stream.
func (m *Model) PerToken(each time.Duration) {
	m.Series.get().perToken.Observe(each.Seconds())
	m.Observer.withLatency(func(l *model.Latency) { l.PerToken.Add(each) })
}

// Latency returns what the model's recent streams have met.
func (m *Model) Latency() (sum model.Latency) {
	o := &m.Observer
	o.withLatency(func(l *model.Latency) { sum = l.Plus(o.latency[1]) })
	return sum
}

// withLatency gives use the period that is under way.
func (o *Observer) withLatency(use func(*model.Latency)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch age := time.Since(o.period); {
	case age >= 2*latencyPeriod:
		o.latency = [2]model.Latency{}
		o.period = time.Now()
	case age >= latencyPeriod:
		o.latency = [2]model.Latency{1: o.latency[0]}
		o.period = o.period.Add(latencyPeriod)
	}
	use(&o.latency[0])
}
