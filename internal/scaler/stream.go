package scaler

import (
	"math/rand/v2"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// KEDA drops a push that comes before it has made the HPA, so a push is
	// repeated while requests wait. Each costs KEDA API calls, hence the back-off.
	firstRepeat = 500 * time.Millisecond
	lastRepeat  = 5 * time.Second
	// sameEdge spans the two edges of one cold request: it arrives, and it
	// finds no pod.
	sameEdge = 50 * time.Millisecond

	// Each broken stream doubles KEDA's wait before the next, up to a minute,
	// and only a stream that ends with OK resets it. So a stream is ended that
	// way once it has proved stable. The spread keeps KEDA from reopening all
	// of them together.
	renewAfter  = time.Minute
	renewSpread = 10 * time.Second
)

// StreamIsActive pushes true when a model needs waking. It never pushes false,
// which older KEDAs act on regardless of other triggers, and it never fails,
// which would lengthen KEDA's wait: for an unknown object it waits in silence.
func (s *Service) StreamIsActive(called *pb.ScaledObjectRef, stream pb.ExternalScaler_StreamIsActiveServer) error {
	ref := refOf(called)
	var renewal <-chan time.Time
	if !s.takeRenewed(ref) {
		renewal = time.After(renewAfter + rand.N(renewSpread))
	}
	var p pusher
	for renewDue := false; ; {
		var demand model.Demand
		var decision policy.Decision
		var edge <-chan struct{}
		table := s.Catalog.Table()
		// An object with a bad edit still routes, so it must still wake.
		o := table.Workload(ref)
		if o != nil && o.Live() && o.WakeErr == nil {
			edge = s.Decider.Edges.next(o.Root().Key())
			demand = s.Decider.Demand(o, time.Now())
			decision = s.Decider.Decide(o, demand, time.Now())
		}
		// A busy KEDA acts on a push seconds late, when a pool may have taken the
		// room back. So there, none is repeated once the first has been acted on.
		repeat := demand.Held > 0 && (o.Group == nil || o.Status().Counts.Running == 0)
		push, again := p.step(decision, repeat, time.Now())
		if push {
			if s.BeforePush != nil {
				s.BeforePush(stream.Context(), o, decision.Replicas)
			}
			if err := stream.Send(&pb.IsActiveResponse{Result: true}); err != nil {
				return err
			}
		}
		if renewDue && !decision.Waking {
			s.markRenewed(ref)
			return nil
		}

		var timer <-chan time.Time
		if !again.IsZero() {
			timer = time.After(time.Until(again))
		}
		select {
		case <-edge:
		case <-table.Replaced():
		case <-timer:
		case <-renewal:
			renewDue = true
		case <-s.Stopping:
			return nil
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (s *Service) markRenewed(ref model.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.renewed == nil {
		s.renewed = map[model.Ref]struct{}{}
	}
	s.renewed[ref] = struct{}{}
}

// takeRenewed reports whether a new stream follows one that ended with OK.
func (s *Service) takeRenewed(ref model.Ref) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.renewed[ref]
	delete(s.renewed, ref)
	return ok
}

// A pusher decides when one stream pushes.
type pusher struct {
	active, waking bool
	pushed         time.Time
	pause          time.Duration // Before the next repeat.
}

// step takes the present decision. It returns whether to push, and when to be
// called again if no edge comes first; the zero time for never.
func (p *pusher) step(d policy.Decision, mayRepeat bool, now time.Time) (push bool, again time.Time) {
	switch since := now.Sub(p.pushed); {
	case d.Replicas == 0:
		*p = pusher{}
		return false, time.Time{}
	case !p.active, d.Waking && !p.waking && since >= sameEdge:
		push, p.pushed, p.pause = true, now, firstRepeat
	case d.Waking && since >= p.pause:
		push, p.pushed, p.pause = mayRepeat, now, min(2*p.pause, lastRepeat)
	}
	p.active, p.waking = true, d.Waking

	// Falling idle makes no edge, yet it must be seen for the next request to push.
	again = d.ActiveUntil
	if repeat := p.pushed.Add(p.pause); d.Waking && (again.IsZero() || repeat.Before(again)) {
		again = repeat
	}
	return push, again
}
