package lifecycle

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
)

// This file says when a workload's servers are asked, parked and unparked. Every
// scaler asks them, but only the leader changes them.

// A server is asked at each sweep while its answer may change a decision, and otherwise seldom.
const (
	askOften  = 500 * time.Millisecond
	askSeldom = 10 * time.Second
)

// An answer is the result of the last call to a workload's servers.
type answer struct {
	Servers
	serversID string // Those that it is about.
	at        time.Time
}

// callable returns the servers that can be called, and a text that changes when they do.
func callable(s *catalog.Status) (servers []catalog.Pod, id string) {
	for _, pod := range s.Pods {
		// Its Service may select the pods of another workload too.
		own := s.Owned == nil || owns(s, pod.Name)
		if own && pod.State == catalog.Ready {
			servers = append(servers, pod)
		}
	}
	if servers == nil || s.Ready() == 0 {
		return nil, ""
	}
	parts := []string{strconv.Itoa(s.Ready()), strconv.FormatInt(s.Newest.UnixNano(), 10)}
	for _, pod := range servers {
		parts = append(parts, pod.Name, pod.Addr)
	}
	return servers, strings.Join(parts, " ")
}

func owns(s *catalog.Status, name string) bool {
	return slices.ContainsFunc(s.Owned, func(p catalog.OwnedPod) bool { return p.Name == name })
}

// Servers returns what is known of the servers of a workload that parks.
func (m *Machine) Servers(s *catalog.Status) Servers {
	_, id := callable(s)
	return m.answer.about(id)
}

func (a answer) about(serversID string) Servers {
	switch serversID {
	case "":
		return Servers{State: Absent}
	case a.serversID:
		return a.Servers
	}
	return Servers{State: Unasked}
}

// nextCall returns the call to the servers that is due, if any.
func (m *Machine) nextCall(in Input, now time.Time) Action {
	if !in.Parks {
		return Action{}
	}
	servers, id := callable(in.Status)
	if servers == nil {
		m.answer = answer{}
		return Action{}
	}
	if !in.Leading {
		m.answer.Called = false // Another leader may call them meanwhile.
	}
	return Action{Kind: m.callDue(in, m.answer.about(id), now), Servers: servers, serversID: id}
}

func (m *Machine) callDue(in Input, known Servers, now time.Time) Kind {
	mayCall := in.Leading && known.State != Failed
	switch m.state.Phase {
	case Parking:
		if mayCall && !known.brought(Asleep) && m.readyToPark(in, now) {
			return Park
		}
		return None
	case Unparking:
		if mayCall && !known.brought(Awake) {
			return Unpark
		}
		return None
	case Loading, Serving:
		if mayCall && known.State == Asleep {
			return Unpark // It has its room, as an Ollama that has just started does.
		}
	default:
	}
	if known.State == Unasked || now.Sub(m.answer.at) >= m.askInterval(known) {
		return Ask
	}
	return None
}

func (m *Machine) readyToPark(in Input, now time.Time) bool {
	return in.Status.Counts.Running == 1 && m.DrainStatus(in.Status, in.Loads(), now) == Drained
}

func (m *Machine) askInterval(known Servers) time.Duration {
	settled := known.State == Awake || known.State == Unsupported
	if settled && m.state.Phase == Serving {
		return askSeldom
	}
	return askOften
}

// recordCall reports whether the call has told anything new.
func (m *Machine) recordCall(call Action, r Result, now time.Time) bool {
	if r.Servers == Unasked {
		return true // It was cancelled, and so something else is due.
	}
	before := m.answer
	m.answer = answer{
		Servers:   Servers{State: r.Servers, Called: call.Kind != Ask},
		serversID: call.serversID,
		at:        now,
	}
	return call.Kind != Ask || before.State != r.Servers || before.serversID != call.serversID
}
