package scaler

import (
	"math/rand/v2"
	"slices"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	// KEDA drops a push that comes before it has made the HPA, so a push is
	// repeated while requests wait. Each costs KEDA API calls, hence the back-off.
	firstRepeat = 500 * time.Millisecond
	lastRepeat  = 5 * time.Second
	// sameWake spans the two changes of one cold request: it arrives, and it
	// finds no pod.
	sameWake = 50 * time.Millisecond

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
	if _, renewed := s.renewed.LoadAndDelete(ref); !renewed {
		renewal = time.After(renewAfter + rand.N(renewSpread))
	}
	inbox, closeInbox := s.openInbox(ref)
	defer closeInbox()
	var p pusher
	var d autoscale.Decision
	for renewDue := false; ; {
		table := s.Catalog.Table()
		switch w := table.Workload(ref); {
		case w == nil || !w.Live() || w.WakeErr != nil: // A workload with a bad edit still routes, so it still wakes.
			d = autoscale.Decision{}
		case d.Workload != w: // None has come, or it is from another table.
			d = *s.decideAside(w)
		}
		// A busy KEDA acts on a push seconds late, when a pool may have taken the
		// room back. So there, none is repeated once the first has been acted on.
		awaited := d.Demand.Held > 0 || d.Demand.Batch.Waking
		repeat := awaited && (d.Workload.Group == nil || d.Workload.Status().Counts.Running == 0)
		push, again := p.step(d.Decision, repeat, time.Now())
		if push {
			if s.BeforePush != nil {
				s.BeforePush(stream.Context(), d)
			}
			if err := stream.Send(&pb.IsActiveResponse{Result: true}); err != nil {
				return err
			}
		}
		if renewDue && !d.Waking {
			s.renewed.Store(ref, nil)
			return nil
		}

		var timer <-chan time.Time
		if !again.IsZero() {
			timer = time.After(time.Until(again))
		}
		d = autoscale.Decision{}
		select {
		case next := <-inbox:
			d = *next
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

// decideAside decides on another goroutine. A stream's would keep the larger stack that this
// takes, and there is a stream for every workload.
func (s *Service) decideAside(w *catalog.Workload) *autoscale.Decision {
	decided := make(chan *autoscale.Decision)
	go func() { decided <- new(s.Decide(w, time.Now())) }()
	return <-decided
}

// Decided hands a decision to its workload's streams, in place of any that they have not read.
func (s *Service) Decided(d autoscale.Decision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, inbox := range s.inboxes[d.Workload.Ref] {
		select {
		case <-inbox:
		default:
		}
		inbox <- &d
	}
}

func (s *Service) openInbox(ref model.Ref) (_ <-chan *autoscale.Decision, closeInbox func()) {
	inbox := make(chan *autoscale.Decision, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inboxes[ref] = append(s.inboxes[ref], inbox)
	return inbox, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inboxes[ref] = slices.DeleteFunc(s.inboxes[ref], func(c chan *autoscale.Decision) bool { return c == inbox })
		if len(s.inboxes[ref]) == 0 {
			delete(s.inboxes, ref)
		}
	}
}

// A pusher decides when one stream pushes.
type pusher struct {
	active, waking bool
	pushed         time.Time
	pause          time.Duration // Before the next repeat.
}

// step takes the present decision. It returns whether to push, and when to be
// called again if no decision comes first; the zero time for never.
func (p *pusher) step(d policy.Decision, mayRepeat bool, now time.Time) (push bool, again time.Time) {
	switch since := now.Sub(p.pushed); {
	case d.Replicas == 0:
		*p = pusher{}
		return false, time.Time{}
	case !p.active, d.Waking && !p.waking && since >= sameWake:
		push, p.pushed, p.pause = true, now, firstRepeat
	case d.Waking && since >= p.pause:
		push, p.pushed, p.pause = mayRepeat, now, min(2*p.pause, lastRepeat)
	}
	p.active, p.waking = true, d.Waking

	// Falling idle may send no decision, yet it must be seen for the next request to push.
	again = d.ActiveUntil
	if repeat := p.pushed.Add(p.pause); d.Waking && (again.IsZero() || repeat.Before(again)) {
		again = repeat
	}
	return push, again
}
