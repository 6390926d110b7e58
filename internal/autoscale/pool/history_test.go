package pool

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A history is a random pool with random traffic, in whole seconds. It plays
// KEDA, the pods, their servers and the activator around the real allocator.
type history struct {
	rng    *rand.Rand
	pools  model.Pools
	models []*simulated
	state  State
	now    int
	// lastFault is when a fault last sent waiting models to the back of the line.
	lastFault int
	stages    map[ParkState]int // How often each was seen.
}

type simulated struct {
	Member
	load, stop, longest int // Seconds.
	park, unpark        int
	resident            bool
	rate                float64
	size                int

	call   leaderCall
	pods   [][]*simulatedPod // By part.
	open   []int             // When each request in flight ends.
	held   []int             // When each held request came.
	used   int               // When it last had a request open.
	paused bool
}

type simulatedPod struct {
	readyAt, goneAt int // goneAt is zero until it is told to stop.
	engine
}

const (
	minStayLimit, maxWaitLimit = 5, 6
	// slack is the ticks that one handover takes: to pause, to evict, to see the
	// pods gone, and to see the new ones ready.
	slack = 4
)

func newHistory(seed uint64, stages map[ParkState]int) *history {
	rng := rand.New(rand.NewPCG(seed, 0))
	h := &history{rng: rng, stages: stages}
	for _, name := range []string{"x", "y"}[:1+rng.IntN(4)/3] {
		h.pools = append(h.pools, model.Pool{Name: name, GPUs: model.GPUs(1+rng.IntN(3)) * model.OneGPU, MaxParked: 1 + rng.IntN(3)})
	}
	for i := range 2 + rng.IntN(3) {
		m := &simulated{load: 1 + rng.IntN(4), stop: rng.IntN(3), longest: 1 + rng.IntN(4), rate: []float64{0.05, 0.3, 1}[rng.IntN(3)], used: -99}
		m.ID, m.Priority, m.WakeTimeout = fmt.Sprint(i), rng.IntN(4)/3, time.Hour
		m.MinStay, m.MaxWait = time.Duration(rng.IntN(minStayLimit))*time.Second, time.Duration(rng.IntN(maxWaitLimit))*time.Second
		parts := 1 + rng.IntN(5)/4
		for p := range parts {
			pool := h.pools[rng.IntN(len(h.pools))]
			gpus := min(model.GPUs(1<<rng.IntN(3))*model.OneGPU/2, pool.GPUs/model.GPUs(parts))
			m.Parts, m.pods = append(m.Parts, Part{Name: fmt.Sprint(p), Pool: pool.Name, GPUs: gpus}), append(m.pods, nil)
		}
		m.park, m.unpark, m.resident = 1+rng.IntN(2), 1+rng.IntN(2), rng.IntN(4) > 0
		if m.Parkable = parts == 1 && rng.IntN(4) > 0; m.Parkable {
			m.ParkedGPUs = model.GPUs(rng.IntN(3)) * model.OneGPU / 5
		}
		h.models = append(h.models, m)
	}
	return h
}

func (h *history) ready(m *simulated) bool {
	return !slices.ContainsFunc(m.pods, func(pods []*simulatedPod) bool {
		return !slices.ContainsFunc(pods, func(p *simulatedPod) bool { return p.goneAt == 0 && p.readyAt <= h.now })
	})
}

// serve moves one model's requests on by a second.
func (h *history) serve(m *simulated) error {
	m.open = slices.DeleteFunc(m.open, func(end int) bool { return end <= h.now })
	if h.rng.Float64() < m.rate {
		m.held = append(m.held, h.now)
	}
	if h.ready(m) && !m.paused {
		for range m.held {
			if m.running()[0].asleep {
				return fmt.Errorf("model %s got a request while asleep", m.ID)
			}
			m.open = append(m.open, h.now+1+h.rng.IntN(m.longest))
		}
		m.held = m.held[:0]
	}
	if h.rng.IntN(10) == 0 || m.size == 0 {
		m.size = 1 + h.rng.IntN(3)
		m.Need, m.Likelihood = h.rng.IntN(m.size+1), h.rng.Float64()
	}
	if m.Busy = len(m.open)+len(m.held) > 0; m.Busy {
		m.used = h.now
	}
	m.Active, m.Waiting, m.Held = h.now-m.used < 3, m.Busy, len(m.held) > 0
	m.Ready, m.Drained = h.ready(m) && !m.paused, m.paused && len(m.open) == 0
	m.Ready = m.Ready || h.ready(m) && !h.state[m.ID].ReadySince.IsZero()
	m.Steps = m.Steps[:0]
	for n := 1; n <= m.size && (m.resident || m.Active); n++ {
		m.Steps = append(m.Steps, []int{n, (n + 1) / 2}[:len(m.Parts)])
	}
	return nil
}

// scale does as KEDA is told.
func (h *history) scale(m *simulated) error {
	for i := range m.Parts {
		part, want := &m.Parts[i], h.state[m.ID].Replicas[m.Parts[i].Name]
		if h.state[m.ID].Park.KeepsReplica() {
			want = 1
		}
		for j := len(m.pods[i]) - 1; j >= 0 && part.Running > want; j-- {
			if m.pods[i][j].goneAt == 0 {
				m.pods[i][j].goneAt, part.Running = h.now+1+m.stop, part.Running-1
			}
		}
		for ; part.Running < want; part.Running++ {
			m.pods[i] = append(m.pods[i], &simulatedPod{readyAt: h.now + m.load})
		}
		if want == 0 && len(m.open) > 0 {
			return fmt.Errorf("model %s lost its pods with %d requests open", m.ID, len(m.open))
		}
	}
	m.paused = h.state[m.ID].HoldsRequests()
	return h.callServers(m)
}

// bound is the longest that m can have to wait: its own drain and stop, and
// then for each other model at most one stay. With one other model, that is
// the larger of maxWait and minStay, plus its longest request, a stop and a load.
// A model may be parked just before it is dropped, so those times add to the others.
func (h *history) bound(m *simulated) int {
	total := m.longest + m.park + m.stop + max(m.load, m.unpark) + slack
	for _, other := range h.models {
		if other != m {
			stay := max(other.load, other.unpark+1) + int(other.MinStay.Seconds())
			total += max(maxWaitLimit, stay) + other.longest + other.park + other.stop + slack
		}
	}
	return total
}

func (h *history) step() error {
	h.now++
	if err := h.injectFaults(); err != nil {
		return err
	}
	members, top := make([]Member, len(h.models)), 0
	for i, m := range h.models {
		for p := range m.Parts {
			m.pods[p] = slices.DeleteFunc(m.pods[p], func(pod *simulatedPod) bool { return pod.goneAt > 0 && pod.goneAt <= h.now })
			m.Parts[p].Terminating = len(m.pods[p]) - m.Parts[p].Running
		}
		h.askServers(m)
		if err := h.serve(m); err != nil {
			return err
		}
		members[i], top = m.Member, max(top, m.Priority)
	}
	before, _ := h.used()
	h.state = Allocate(h.pools, members, h.state, start.Add(time.Duration(h.now)*time.Second))

	for _, m := range h.models {
		h.stages[h.state[m.ID].Park]++
		if err := h.scale(m); err != nil {
			return err
		}
		if slices.ContainsFunc(m.Parts, func(part Part) bool { return (part.Running > 0) != (m.Parts[0].Running > 0) }) {
			return fmt.Errorf("model %s has room for only one of its roles", m.ID)
		}
		if m.Priority == top && len(m.held) > 0 && h.now-max(m.held[0], h.lastFault) > h.bound(m) {
			return fmt.Errorf("model %s has waited more than %d s", m.ID, h.bound(m))
		}
	}
	// A container that restarts takes memory unasked. Nothing may be added to that.
	used, unasked := h.used()
	for i, pool := range h.pools {
		if used[i]-unasked[i] > pool.GPUs || used[i] > max(pool.GPUs, before[i]) {
			return fmt.Errorf("pods take %v GPUs of the %v in pool %s", used[i], pool.GPUs, pool.Name)
		}
	}
	return nil
}

// used returns what the pods take of each pool, and how much of that no one granted.
func (h *history) used() (all, unasked [2]model.GPUs) {
	for _, m := range h.models {
		for i, part := range m.Parts {
			pool := part.Pool[0] - 'x'
			for _, p := range m.pods[i] {
				if all[pool] += part.GPUs; p.freed {
					all[pool] -= part.GPUs - m.ParkedGPUs
				} else if p.restless {
					unasked[pool] += part.GPUs - m.ParkedGPUs
				}
			}
		}
	}
	return all, unasked
}

func TestRandomHistories(t *testing.T) {
	const histories, shards, seconds = 10_000, 4, 70
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			stages := map[ParkState]int{}
			for seed := shard; seed < histories; seed += shards {
				for h := newHistory(seed, stages); h.now < seconds; {
					if err := h.step(); err != nil {
						t.Fatalf("seed %d, second %d: %v\n%+v", seed, h.now, err, h.state)
					}
				}
			}
			for _, stage := range []ParkState{Parking, Parked, Unparking, Unparked, Dropped, Abandoned} {
				assert.Greater(t, stages[stage], 100, "the histories seldom reach %s", stage)
			}
		})
	}
}
