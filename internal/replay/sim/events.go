package sim

import "time"

// An alarm rings once, at the earliest time that it has been set for.
type alarm struct {
	at   time.Duration // Zero if it is not set.
	ring func()
}

func (s *simulation) set(a *alarm, at time.Duration) {
	if at = max(at, s.now, 1); at != never && (a.at == 0 || at < a.at) {
		a.at = at
		s.events.push(event{at: at, alarm: a})
	}
}

// An event is an alarm, or the end of a request on a pod.
type event struct {
	at      time.Duration
	alarm   *alarm
	request *inFlight
}

// An eventHeap has the next event first. Package heap would allocate for each.
type eventHeap []event

func (q *eventHeap) push(e event) {
	*q = append(*q, e)
	for h, i := *q, len(*q)-1; i > 0 && h[(i-1)/2].at > h[i].at; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (q *eventHeap) pop() event {
	h := *q
	first := h[0]
	h[0] = h[len(h)-1]
	h = h[:len(h)-1]
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].at < h[child].at {
			child++
		}
		if h[i].at <= h[child].at {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	*q = h
	return first
}
