package sim

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/capacity"
	"github.com/rouse-scaler/rouse/internal/model"
)

// This file has the pods that slow under load, for a replay with an Engine.

const (
	// stretch bounds the steps that are taken as one. A request that comes meanwhile waits for their end.
	stretch = 50 * time.Millisecond
	// noise is the standard deviation of an engine's speed, which is drawn anew each second.
	noise = 0.1
	// coldPrompts is how many of its first prompts a pod is slow to read.
	coldPrompts = 3
	// tokenBytes is about what a token of a prompt takes in a request.
	tokenBytes = 4
)

// An engine is a pod's.
type engine struct {
	batching.Engine[*inFlight]
	simulation *simulation
	alarm      alarm
	running    batching.Stretch

	slowness float64
	drawn    time.Duration // The second that slowness is of.
}

func (p *pod) startSequence(r *inFlight, cached int) {
	s := p.workload.service.simulation
	if p.engine == nil {
		p.engine = &engine{simulation: s, drawn: -1}
		p.engine.Shape = *s.Engine
		p.engine.Cold = coldPrompts
		p.engine.alarm.ring = p.engine.finish
	}
	r.sent = s.now
	r.observed.Streamed = !s.Unstreamed
	r.observed.Batch = r.batch
	r.observed.Bytes = int64(tokenBytes * r.input)
	r.via.observer.Sent(&r.observed, p.addr, s.clock())
	p.engine.Add(&batching.Sequence[*inFlight]{Value: r, Input: r.input, Cached: cached, Output: r.output})
	p.engine.begin()
}

// begin starts the next steps, unless some are under way.
func (e *engine) begin() {
	if e.running.Steps > 0 {
		return
	}
	s := e.simulation
	if second := s.now / time.Second; second != e.drawn {
		e.drawn = second
		e.slowness = max(1+noise*s.chance.NormFloat64(), noise)
	}
	e.running = e.Plan(stretch)
	if e.running.Steps > 0 {
		s.set(&e.alarm, s.now+time.Duration(e.slowness*float64(e.running.Time)))
	}
}

func (e *engine) finish() {
	s := e.simulation
	var ended []*inFlight
	e.Finish(e.running, func(sequence *batching.Sequence[*inFlight], before, now int) {
		r := sequence.Value
		if before == 0 {
			r.began = s.now
		}
		if r.observed.Streamed && before == 0 {
			r.via.observer.Began(&r.observed, s.clock())
			before++
		}
		r.observed.Stepped(now - before)
		if now == sequence.Output {
			ended = append(ended, r)
		}
	})
	for _, r := range ended {
		r.pod.workload.service.endSequence(r)
	}
	e.running = batching.Stretch{}
	e.begin()
}

func (v *service) endSequence(r *inFlight) {
	result := capacity.Result{
		Took:   v.now - r.sent,
		Units:  capacity.TokenUnits(model.Tokens{Input: uint64(r.input), Output: uint64(r.output)}),
		Tokens: r.output,
	}
	if r.observed.Streamed {
		result.Took = r.began - r.sent
	}
	r.via.observer.Ended(&r.observed, result, v.clock())
	v.running--
	if !r.batch {
		v.answered(Answer{
			Arrived: r.arrived,
			Input:   r.input,
			Output:  r.output,
			TTFT:    r.began - r.arrived,
			TPOT:    (v.now - r.began) / time.Duration(max(r.output-1, 1)),
		})
	}
	v.finish(r)
}

// An Answer is how a request fared on an engine. One that failed has a TTFT of holdTimeout.
type Answer struct {
	Arrived       time.Duration
	Input, Output int
	TTFT, TPOT    time.Duration
}

func (v *service) answered(a Answer) {
	if v.OnAnswer != nil {
		v.OnAnswer(a)
	}
	if a.Arrived < v.From {
		return
	}
	v.tally.firstTokens = append(v.tally.firstTokens, a.TTFT)
	if a.TPOT > 0 {
		v.tally.paces = append(v.tally.paces, a.TPOT)
	}
}
