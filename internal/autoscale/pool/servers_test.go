package pool

import (
	"encoding/json"
	"fmt"
	"slices"
)

// This file is the part of a history that plays servers which can be parked, the
// leader that calls them, and the faults of both.

// callTimeout is how many seconds the leader waits for a sleep that hangs.
const callTimeout = 3

// An engine is the server of one pod.
type engine struct {
	asleep   bool // What it says: from the start of a sleep to the end of a wake.
	freed    bool // It takes only its remainder.
	hung     bool
	restless bool // It has restarted by itself, and so is awake with no room.
	// busyUntil is the end of a sleep or a wake, which goes on if its caller dies.
	busyUntil int
	waking    bool
}

// A leaderCall is all that the leader remembers of one model.
type leaderCall struct {
	stage  ParkState
	endsAt int
	result ServerState
}

func (m *simulated) running() []*simulatedPod {
	return slices.DeleteFunc(slices.Clone(m.pods[0]), func(p *simulatedPod) bool { return p.goneAt > 0 })
}

// injectFaults may restart the leader, with or without its stored decision, or a parked container.
func (h *history) injectFaults() error {
	if n := h.rng.IntN(60); n < 2 {
		data, err := json.Marshal(h.state)
		if h.state = nil; err == nil && n == 0 {
			err = json.Unmarshal(data, &h.state)
		}
		for _, m := range h.models {
			m.call = leaderCall{}
		}
		h.lastFault = h.now
		return err
	}
	if m := h.models[h.rng.IntN(len(h.models))]; h.state[m.ID].Park == Parked && h.rng.IntN(25) == 0 {
		p := m.running()[0]
		p.engine, p.readyAt, h.lastFault = engine{restless: true}, h.now+h.rng.IntN(2), h.now
	}
	return nil
}

// askServers moves the servers on by a second, and tells the member what the leader knows.
func (h *history) askServers(m *simulated) {
	m.Server = Silent
	for _, p := range m.pods[0] {
		if p.busyUntil > 0 && p.busyUntil <= h.now && !p.hung {
			p.asleep, p.freed, p.restless, p.busyUntil = !p.waking, !p.waking, false, 0
		}
		if m.Parkable && p.goneAt == 0 && p.readyAt <= h.now && m.Server != Asleep {
			if m.Server = Awake; p.asleep {
				m.Server = Asleep
			}
		}
	}
	if stage := h.state[m.ID].Park; m.Server != Silent && (stage == Parking || stage == Unparking) {
		if m.Server = Unasked; m.call.stage == stage && m.call.endsAt <= h.now {
			m.Server = m.call.result
		}
	}
	if m.Server == Failed {
		h.lastFault = h.now
	}
}

// callServers does as the leader is told.
func (h *history) callServers(m *simulated) error {
	stage, pods := h.state[m.ID].Park, m.running()
	if stage != Parking && stage != Unparking {
		m.call = leaderCall{}
		return nil
	}
	if len(pods) == 0 || m.call.stage == stage || m.call.endsAt > h.now || pods[0].busyUntil > h.now {
		return nil
	}
	p, fails := pods[0], h.rng.IntN(12) == 0
	switch {
	case stage == Unparking && fails:
		m.call = leaderCall{stage, h.now + 1, Failed}
	case stage == Unparking:
		p.freed, p.waking, p.busyUntil = false, true, h.now+m.unpark
		m.call = leaderCall{stage, p.busyUntil, Awake}
	case len(m.open) > 0:
		// The leader waits for these, but an eviction should have.
		return fmt.Errorf("model %s is to be parked with %d requests open", m.ID, len(m.open))
	case fails || p.hung:
		p.asleep, p.hung = true, true
		m.call = leaderCall{stage, h.now + callTimeout, Failed}
	default:
		p.asleep, p.waking, p.busyUntil = true, false, h.now+m.park
		m.call = leaderCall{stage, p.busyUntil, Asleep}
	}
	return nil
}
