package proxy

import (
	"cmp"
	"net/http"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
	"github.com/rouse-scaler/rouse/internal/proxy/usage"
)

// This file times what a client feels of its answer, and shows the same to the learner of the pod's capacity.

// A timing is that of one try on a pod.
type timing struct {
	observer *activator.Observer // Nil if the request is no work that can be measured.
	observed capacity.Request

	sent time.Time
	// awaited is set from then until the answer has begun: a stream with a token, and any other with its head.
	awaited bool
	// firstByte is that of the answer's body.
	firstByte, firstToken, lastToken time.Time
	steps                            int
	bytes                            int64
	// reading is the time that the pod has taken since its first byte, for an answer with no tokens, such as speech.
	reading time.Duration
	readAt  time.Time
}

// beginTiming must be followed by endTiming.
func (x *exchange) beginTiming(p destination) {
	x.timing = timing{sent: time.Now()}
	if x.route.Kind != route.Work {
		return // A server that hangs may still answer its health checks.
	}
	t := &x.timing
	t.awaited = true
	x.model.Meter.Sent(t.sent)
	if p.lease == nil || x.byID || x.r.Header["Upgrade"] != nil || x.route.SkipsQueue() {
		return
	}
	t.observer = p.lease.Observer()
	t.observed.Tenant = x.tenant
	t.observed.Batch = x.batch
	t.observed.Bytes, _ = x.body.Progress()
	t.observed.Streamed = x.route.StreamsTokens() && x.body.Complete()
	t.observer.Sent(&t.observed, p.Addr)
}

// sawHead notes the head of the pod's answer. vLLM sends that of a stream while the request is still in its queue.
func (x *exchange) sawHead() {
	if !x.timing.awaited {
		return
	}
	now := time.Now()
	if !x.batch {
		x.model.Series.FirstByte(now.Sub(x.arrived))
	}
	if x.servedBy != nil && x.usage.FindsSteps() {
		return
	}
	x.answerBegan(now)
	// No token of such a stream can be seen, as when it is compressed.
	if t := &x.timing; t.observed.Streamed && x.servedBy != nil {
		t.observed.Untimed()
		t.observer.Began(&t.observed)
	}
}

func (x *exchange) answerBegan(now time.Time) {
	if t := &x.timing; t.awaited {
		t.awaited = false
		x.model.Meter.Answered(t.sent, now)
	}
}

// sawBytes notes a piece of the answer, which the reader of its usage has had.
func (x *exchange) sawBytes(n int, now time.Time) {
	t := &x.timing
	if t.bytes == 0 {
		t.firstByte = now
	}
	t.bytes += int64(n)
	if t.firstToken.IsZero() {
		t.noteRead(now)
	}
	more := x.usage.Steps() - t.steps
	if more == 0 || x.servedBy == nil {
		return
	}
	t.steps += more
	t.lastToken = now
	if t.firstToken.IsZero() {
		x.sawFirstToken(now)
		more--
	}
	if x.usage.Interleaved() {
		t.observed.Untimed()
	}
	t.observed.Stepped(more)
}

// noteRead is called once a piece that came at now has been written to the client.
func (t *timing) noteRead(now time.Time) {
	if !t.readAt.IsZero() {
		t.reading += now.Sub(t.readAt)
	}
	t.readAt = time.Now()
}

func (x *exchange) sawFirstToken(now time.Time) {
	t := &x.timing
	t.firstToken = now
	t.reading = 0
	x.answerBegan(now)
	if x.hasTenants {
		x.model.Series.TenantFirstToken(x.tenant, now.Sub(x.arrived))
	}
	if x.remote == "" && !x.batch {
		x.model.FirstToken(now.Sub(x.arrived), now.Sub(t.sent))
	}
	if t.observer != nil {
		t.observer.Began(&t.observed)
	}
}

// endTiming is told whether the pod's answer was a good one, and came to its end.
func (x *exchange) endTiming(served bool) {
	t := &x.timing
	if t.awaited && t.bytes > 0 {
		x.answerBegan(t.firstByte)
	} else if t.awaited {
		x.model.Meter.Unanswered()
	}
	if t.observer == nil {
		return
	}
	result := capacity.Result{Refused: x.status == http.StatusTooManyRequests}
	if served {
		result = x.measure()
	}
	t.observer.Ended(&t.observed, result)
}

// measure leaves out the time that the client took to send and to read.
func (x *exchange) measure() capacity.Result {
	t := &x.timing
	size, uploaded := x.body.Progress()
	result := capacity.Result{Units: capacity.ByteUnits(size + t.bytes)}
	if used := x.usage.Result(true); used.Found {
		result.Units = capacity.TokenUnits(used.Tokens)
		result.Tokens = int(used.Output)
	}
	began := cmp.Or(t.firstToken, t.firstByte)
	if x.body.Arrived() && !began.IsZero() {
		result.Took = max(min(began.Sub(t.sent), began.Sub(uploaded)), 0) + t.reading
	}
	return result
}

// timeToFirstToken is from the request's arrival. It is zero if there was none.
func (x *exchange) timeToFirstToken() time.Duration {
	if x.timing.firstToken.IsZero() {
		return 0
	}
	return x.timing.firstToken.Sub(x.arrived)
}

// timePerToken is the mean for those after the first, or zero. An event can have
// several, so the stream's own count is taken where it gives one.
func (x *exchange) timePerToken(used usage.Result) time.Duration {
	t := &x.timing
	if t.steps < 2 || x.usage.Interleaved() {
		return 0
	}
	tokens := t.steps
	if used.Final {
		tokens = max(int(used.Output), tokens)
	}
	return t.lastToken.Sub(t.firstToken) / time.Duration(tokens-1)
}
