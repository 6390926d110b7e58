package capacity

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// sampleTime is a little under the second between reports, so that each has a new sample.
	sampleTime = 900 * time.Millisecond
	// intakeTime is more than a server needs to take a request in.
	intakeTime = 750 * time.Millisecond
	// Requests that are sent within reorderTime may reach the pod in any order.
	reorderTime = 200 * time.Millisecond
	// A stream may wait for startSteps, and one more for each promptChunk of bytes that the
	// pod has to read first. No server takes less of a prompt in a step.
	startSteps  = 8
	promptChunk = 2 << 10
	// leastStream is the steps below which a stream has no pace, and counts as a whole answer.
	leastStream = 4
)

// A Request is one on a pod. Only Stepped, Writing and Untimed may be called without the observer's lock.
type Request struct {
	Tenant string
	Batch  bool
	Bytes  int64
	// Streamed is set if it is known to have asked for a stream.
	Streamed bool

	steps   atomic.Int64
	writing atomic.Bool
	untimed atomic.Bool

	pod     *pod
	index   int // In the pod's requests.
	witness *witness
	sent    time.Time
	settled time.Time // Up to when it is in the pod's sample.
	counted int64     // The steps that are.
	flowing bool

	found int     // The requests on the pod when it came, with itself.
	mark  float64 // The pod's openSeconds then.
	ahead int64   // The bytes of the streams that were waiting then.
}

// Stepped records further events of its stream.
func (r *Request) Stepped(steps int) { r.steps.Add(int64(steps)) }

// Writing records whether its answer is waiting for the client.
func (r *Request) Writing(writing bool) { r.writing.Store(writing) }

// Untimed records that its steps are not those of the pod, as when it has several answers in one stream.
func (r *Request) Untimed() { r.untimed.Store(true) }

// A Result is what is known of a request at its end. The zero value is that of one that has failed.
type Result struct {
	// Took is the pod's time from the end of the request to its first
	// token, or else to the end of its answer. It may be zero.
	Took time.Duration
	// Units is its size, in any measure that grows with the work.
	Units float64
	// Tokens are those of the answer, if it has said.
	Tokens int
	// Refused is set if the pod has said that it has too many requests.
	Refused bool
}

// TokenUnits returns the size of a request whose answer has said its tokens. It need be
// only roughly in proportion to the time that such a request takes alone.
func TokenUnits(t model.Tokens) float64 {
	const (
		promptToken = 1.0 / 64
		overhead    = 2
		// With no tokens to make, as for embeddings, the overhead is most of a small request.
		overheadOfReading = 16
	)
	prompt := promptToken * float64(t.Input-t.Cached)
	if t.Output == 0 {
		return overheadOfReading + prompt
	}
	return overhead + prompt + float64(t.Output)
}

// ByteUnits returns the size of any other, such as audio, from the bytes of its request and its answer.
func ByteUnits(bytes int64) float64 {
	const overhead, unit = 16, 4 << 10
	return overhead + float64(bytes)/unit
}

type pod struct {
	sample      Sample      // Of sums, until it is taken.
	testimonies []testimony // They join the sample once their witnesses have been compared.
	requests    []*Request
	// lastStarted is when the newest request that has had a token was sent. No clearly older one is in a queue.
	lastStarted  time.Time
	waitingBytes int64
	// leastStart is the time to a first token that is not the fault of other requests.
	leastStart time.Duration

	openSeconds float64
	until       time.Time
}

// An Observer follows the requests that one activator has on the pods of one model. The zero value is ready for use.
type Observer struct {
	pods      []*pod // Those that have, or have just had, a request.
	witnesses witnesses
	since     time.Time // When the sample that is under way began.

	last    []Sample
	takenAt time.Time
}

// Sent records that a request has gone to the pod at an address. Ended must follow.
func (o *Observer) Sent(r *Request, addr string, now time.Time) {
	p := o.podAt(addr, now)
	p.advance(now)
	r.pod = p
	r.index = len(p.requests)
	p.requests = append(p.requests, r)

	r.witness = o.witnesses.of(r.Tenant, now)
	r.sent = now
	r.settled = now
	r.found = len(p.requests)
	r.mark = p.openSeconds
	if r.Streamed {
		r.ahead = p.waitingBytes
		p.waitingBytes += r.Bytes
	}
}

func (o *Observer) podAt(addr string, now time.Time) *pod {
	if len(o.pods) == 0 {
		o.since = now
	}
	for _, p := range o.pods {
		if p.sample.Pod == addr {
			return p
		}
	}
	p := &pod{sample: Sample{Pod: addr}, until: now}
	o.pods = append(o.pods, p)
	return p
}

func (p *pod) advance(now time.Time) {
	seconds := float64(len(p.requests)) * now.Sub(p.until).Seconds()
	p.openSeconds += seconds
	p.sample.Open += seconds
	p.until = now
}

// Began records a stream's first token.
func (o *Observer) Began(r *Request, now time.Time) {
	r.settle(now)
	r.stopWaiting()
	r.flowing = true
	p := r.pod
	isNewest := r.sent.After(p.lastStarted)
	if isNewest {
		p.lastStarted = r.sent
	}
	// The first of a burst finds the pod empty, but the others may reach it sooner.
	waitedForNone := r.found == 1 && isNewest
	waited := now.Sub(r.sent)
	if r.Streamed && (waitedForNone || p.leastStart == 0 || waited < p.leastStart) {
		p.leastStart = waited
	}
	if waited < p.longWait() {
		r.witness.late = false
	}
	if r.Streamed && o.witnesses.shareWaits(r.witness) {
		p.sample.Starts++
		p.sample.StartSeconds += waited.Seconds()
	}
}

// longWait is more than the pod needs for a first token. Some are slow to begin with nothing else to do.
func (p *pod) longWait() time.Duration { return intakeTime + p.leastStart*3/2 }

func (r *Request) waiting() bool { return r.Streamed && !r.flowing }

func (r *Request) stopWaiting() {
	if r.waiting() {
		r.pod.waitingBytes -= r.Bytes
	}
}

// settle adds a stream's time and steps since the last call to its pod's sample.
func (r *Request) settle(now time.Time) {
	s := &r.pod.sample
	seconds := now.Sub(r.settled).Seconds()
	r.settled = now
	r.witness.seen = now
	if r.Batch {
		s.Batch += seconds
	}
	if r.waiting() {
		s.Waiting += seconds
	}
	if !r.flowing {
		return
	}

	total := r.steps.Load()
	steps := float64(total - r.counted)
	r.counted = total
	s.Flowing += seconds
	s.Steps += steps
	if r.writing.Load() { // A client that reads slowly is all but sure to be caught at it.
		r.Untimed()
	}
	if r.untimed.Load() {
		return
	}
	r.testimony().streams.add(seconds, steps)
}

// Ended records that a request has left its pod.
func (o *Observer) Ended(r *Request, result Result, now time.Time) {
	p := r.pod
	p.advance(now)
	r.settle(now)
	r.stopWaiting()
	last := p.requests[len(p.requests)-1]
	last.index = r.index
	p.requests[r.index] = last
	p.requests[len(p.requests)-1] = nil
	p.requests = p.requests[:len(p.requests)-1]

	if answered := r.flowing || result.Took > 0; answered && !r.Batch {
		p.sample.Ended++
	}
	switch streamed := r.counted >= leastStream; {
	case result.Refused:
		o.noteRefusal(r)
	case streamed && result.Tokens > 0 && !r.untimed.Load():
		p.sample.CountedTokens += float64(result.Tokens)
		p.sample.CountedSteps += float64(r.counted)
	case !streamed && result.Took > 0:
		r.noteAnswer(result, now)
	}
}

// noteRefusal takes it for a wait, since a server may also refuse one tenant for reasons of its own.
func (o *Observer) noteRefusal(r *Request) {
	r.witness.late = true
	if others := r.found - 1; others > 0 && o.witnesses.shareWaits(r.witness) {
		r.pod.sample.Refusals++
		r.pod.sample.RefusedLoad += float64(others)
	}
}

func (r *Request) noteAnswer(result Result, now time.Time) {
	s := &r.pod.sample
	r.witness.late = r.witness.late && r.Streamed
	if !r.Batch {
		s.Answers++
		s.Units += result.Units
	}
	// A queue delays it by those that it found, and a batch by those that it ran beside.
	beside := ratio(r.pod.openSeconds-r.mark, now.Sub(r.sent).Seconds())
	seconds := result.Took.Seconds()
	t := r.testimony()
	t.answers.add(seconds, result.Units)
	t.count++
	t.load += seconds * max(float64(r.found), beside)
}

// testimony returns that of the request's tenant, on its pod.
func (r *Request) testimony() *testimony {
	p := r.pod
	for i := range p.testimonies {
		if p.testimonies[i].witness == r.witness {
			return &p.testimonies[i]
		}
	}
	p.testimonies = append(p.testimonies, testimony{witness: r.witness})
	return &p.testimonies[len(p.testimonies)-1]
}

// Samples returns one for each pod that has had a request of late. It should be called
// each second. Those who call within the same second get the same, which they must not change.
func (o *Observer) Samples(now time.Time) []Sample {
	if len(o.pods) > 0 && now.Sub(o.since) >= sampleTime {
		o.take(now)
	}
	if now.Sub(o.takenAt) >= sampleTime {
		o.last = nil
	}
	return o.last
}

func (o *Observer) take(now time.Time) {
	for _, p := range o.pods {
		p.advance(now)
		for _, r := range p.requests {
			r.settle(now)
			p.sample.QueuedAbove = leastSet(p.sample.QueuedAbove, o.queuedAbove(r, now))
		}
		for _, t := range p.testimonies {
			t.witness.hear(t)
		}
	}
	o.witnesses.compare(now)

	o.last = make([]Sample, len(o.pods))
	for i, p := range o.pods {
		for _, t := range p.testimonies {
			t.addTo(&p.sample)
		}
		o.last[i] = p.sample.Times(1 / now.Sub(o.since).Seconds())
		p.sample = Sample{Pod: p.sample.Pod}
		p.testimonies = p.testimonies[:0]
	}
	o.pods = slices.DeleteFunc(o.pods, func(p *pod) bool { return len(p.requests) == 0 })
	o.since = now
	o.takenAt = now
}

// queuedAbove returns a request's part in Sample.QueuedAbove.
func (o *Observer) queuedAbove(r *Request, now time.Time) float64 {
	waited := now.Sub(r.sent)
	overtaken := r.pod.lastStarted.Sub(r.sent) > reorderTime
	if !r.waiting() || overtaken || waited < r.pod.longWait() {
		return 0
	}
	r.witness.late = true
	if !o.witnesses.shareWaits(r.witness) {
		return 0
	}
	steps := startSteps + float64(r.ahead+r.Bytes)/promptChunk
	return steps / waited.Seconds()
}

// ByPod adds up the samples that are of the same pod. It reorders them.
func ByPod(samples []Sample) []Sample {
	slices.SortStableFunc(samples, func(a, b Sample) int { return cmp.Compare(a.Pod, b.Pod) })
	sums := samples[:0]
	for _, s := range samples {
		if last := len(sums) - 1; last >= 0 && sums[last].Pod == s.Pod {
			sums[last] = sums[last].Plus(s)
		} else {
			sums = append(sums, s)
		}
	}
	return sums
}
