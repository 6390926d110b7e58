package decision

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/autoscale/pool"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A history is a random pool with random traffic and faults, in whole seconds. It plays the
// clients, the activators, the pods and their servers around the real pool and lifecycle.
type history struct {
	rng     *rand.Rand
	pools   model.Pools
	least   []model.GPUs // The size below which no edit takes each pool.
	models  []*simulated
	entries Entries
	now     int
	// deaf is set if the activators ignore an order to cut requests.
	deaf bool
	// lastFault is when a fault or an edit last sent waiting models to the back of the line.
	lastFault int
	seen      map[string]int // How often each thing of note has happened.
	err       error
}

const (
	minStayLimit, maxWaitLimit = 5, 6
	drainTimeout, callTimeout  = 6, 3
	// promise is how long the room of a replica that never appeared stays taken.
	promise = 2
)

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func (h *history) clock() time.Time { return start.Add(seconds(h.now)) }
func (h *history) oneIn(n int) bool { return h.rng.IntN(n) == 0 }

func (h *history) fail(format string, args ...any) {
	if h.err == nil {
		h.err = fmt.Errorf(format, args...)
	}
}

func (h *history) fault(what string) {
	h.lastFault = max(h.lastFault, h.now)
	h.seen[what]++
}

func newHistory(seed uint64, seen map[string]int) *history {
	h := &history{rng: rand.New(rand.NewPCG(seed, 0)), seen: seen}
	h.deaf = h.oneIn(8)
	for _, name := range []string{"x", "y"}[:1+h.rng.IntN(4)/3] {
		gpus := model.GPUs(1+h.rng.IntN(3)) * model.OneGPU
		h.pools = append(h.pools, model.Pool{Name: name, GPUs: gpus, MaxParked: 1 + h.rng.IntN(3)})
		h.least = append(h.least, gpus)
	}
	for i := range 2 + h.rng.IntN(3) {
		h.models = append(h.models, h.newModel(fmt.Sprint(i)))
	}
	return h
}

func (h *history) newModel(id string) *simulated {
	rng := h.rng
	m := &simulated{
		history:  h,
		load:     1 + rng.IntN(4),
		stop:     rng.IntN(3),
		longest:  1 + rng.IntN(4),
		park:     1 + rng.IntN(2),
		unpark:   1 + rng.IntN(2),
		rate:     []float64{0.05, 0.3, 1}[rng.IntN(3)],
		resident: !h.oneIn(4),
		endless:  h.oneIn(4),
		lastUsed: -99,
	}
	m.Member = pool.Member{
		ID:       id,
		Priority: rng.IntN(4) / 3,
		MinStay:  seconds(rng.IntN(minStayLimit)),
		MaxWait:  seconds(rng.IntN(maxWaitLimit)),
	}
	parts := 1 + rng.IntN(5)/4
	for p := range parts {
		in := h.pools[rng.IntN(len(h.pools))]
		gpus := min(model.GPUs(1<<rng.IntN(3))*model.OneGPU/2, in.GPUs/model.GPUs(parts))
		m.Parts = append(m.Parts, pool.Part{Name: fmt.Sprint(p), Pool: in.Name, GPUs: gpus})
		m.workloads = append(m.workloads, &workload{model: m, part: p})
	}
	m.parks = parts == 1 && !h.oneIn(4)
	m.parkable = m.parks
	if m.parks {
		m.ParkedGPUs = model.GPUs(rng.IntN(3)) * model.OneGPU / 5
	}
	return m
}

// disturb may replace the leader, edit a setting, or restart a parked container.
func (h *history) disturb() {
	m := h.models[h.rng.IntN(len(h.models))]
	switch h.rng.IntN(150) {
	case 0, 1:
		h.replaceLeader(h.stored())
	case 2:
		h.replaceLeader(nil)
	case 3:
		i := h.rng.IntN(len(h.pools))
		h.pools[i].GPUs = h.least[i] + model.GPUs(h.rng.IntN(2))*model.OneGPU
		h.fault("edit")
	case 4:
		m.Priority = h.rng.IntN(2)
		m.parkable = m.parks && h.oneIn(2)
		h.fault("edit")
	case 5, 6, 7:
		if h.entries[m.ID].Phase == lifecycle.Parked {
			m.workloads[0].restart()
		}
	}
}

func (h *history) stored() (read Entries) {
	data, err := json.Marshal(h.entries)
	if err == nil {
		err = json.Unmarshal(data, &read)
	}
	if err != nil {
		h.fail("%w", err)
	}
	return read.Resume(nil, h.clock())
}

func (h *history) replaceLeader(entries Entries) {
	h.entries = entries
	for _, m := range h.models {
		for _, w := range m.workloads {
			w.leader = leader{}
		}
	}
	h.fault("lost leader")
}

func (h *history) step() {
	h.now++
	h.disturb()
	for _, m := range h.models {
		m.passSecond()
	}
	// Everything that a change sets off takes milliseconds, and so happens within the second.
	for round, changed := 0, true; changed && h.err == nil; round++ {
		if round > 30 {
			h.fail("it never comes to rest")
		}
		before := h.used()
		changed = h.decide()
		for _, m := range h.models {
			changed = m.react() || changed
		}
		h.checkRoom(before)
	}
	h.checkWaits()
}

func (h *history) decide() (changed bool) {
	members := make([]Member, len(h.models))
	for i, m := range h.models {
		members[i] = m.member()
	}
	last := h.entries
	h.entries = Next(h.pools, members, last, h.clock())
	for _, m := range h.models {
		was, is := last[m.ID], h.entries[m.ID]
		if is.HasRoom() != (is.Replicas != nil) {
			h.fail("model %s is %v with the replicas %v", m.ID, is.Phase, is.Replicas)
		}
		if is.State != was.State {
			h.seen[is.Phase.String()]++
			h.seen[string(is.Cause)]++
		}
		changed = changed || is.State != was.State || !maps.Equal(is.Replicas, was.Replicas)
	}
	return changed
}

// used returns what the pods take of each pool, with those that are granted and yet to be made.
func (h *history) used() (gpus [2]model.GPUs) {
	for _, m := range h.models {
		for i, part := range m.Parts {
			gpus[part.Pool[0]-'x'] += m.workloads[i].takes(part)
		}
	}
	return gpus
}

func (w *workload) takes(part pool.Part) (gpus model.GPUs) {
	unmade := w.model.history.entries[w.model.ID].Replicas[part.Name]
	for _, p := range w.pods {
		if p.goneAt == 0 {
			unmade--
		}
		if p.freed {
			gpus += w.model.ParkedGPUs
		} else {
			gpus += part.GPUs
		}
	}
	return gpus + model.GPUs(max(unmade, 0))*part.GPUs
}

// checkRoom allows a pool to be overfull, after an edit or a restart. Nothing may be added to it then.
func (h *history) checkRoom(before [2]model.GPUs) {
	used := h.used()
	for i, p := range h.pools {
		if used[i] > max(p.GPUs, before[i]) {
			h.fail("pods take %v GPUs of the %v in pool %s", used[i], p.GPUs, p.Name)
		}
	}
}

func (h *history) checkWaits() {
	top := slices.MaxFunc(h.models, func(a, b *simulated) int { return a.Priority - b.Priority }).Priority
	for _, m := range h.models {
		if h.entries[m.ID].BacksOff(h.clock()) || slices.ContainsFunc(m.workloads, (*workload).crashes) {
			m.lastFail = h.now
		}
		if m.Priority < top || len(m.held) == 0 {
			continue
		}
		if h.now-max(m.held[0].since, h.lastFault, m.lastFail) > h.bound(m) {
			h.fail("model %s has waited more than %d s", m.ID, h.bound(m))
		}
	}
}

// bound is the longest wait as the docs state it: a model may have to finish giving up
// its own room, then each other model has one turn, and then it loads.
func (h *history) bound(m *simulated) int {
	total := m.timeToLeave() + max(m.load, m.unpark)
	for _, other := range h.models {
		if other != m {
			stay := max(other.load, other.unpark) + int(other.MinStay.Seconds())
			total += max(maxWaitLimit-1, stay) + other.timeToLeave()
		}
	}
	return total
}

func (m *simulated) timeToLeave() int {
	drain := m.longest
	if m.endless {
		drain = drainTimeout + int(lifecycle.CutGrace.Seconds())
	}
	return drain + m.park + max(m.stop+1, promise)
}

func TestRandomHistories(t *testing.T) {
	const shards, length = 4, 70
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			seen := map[string]int{}
			for seed := shard; seed < histories; seed += shards {
				h := newHistory(seed, seen)
				for h.now < length && h.err == nil {
					h.step()
				}
				require.NoError(t, h.err, "seed %d, second %d:\n%+v", seed, h.now, h.entries)
			}
			for _, what := range []string{
				"Queued", "Draining", "Parked", "Unparking", "Stopping", "BackOff",
				"dropped", "park failed", "not ready",
				"edit", "lost leader", "failed call", "failed write", "restart", "cut", "client left",
			} {
				assert.Greater(t, seen[what], histories/1000, "the histories seldom have: %s", what)
			}
		})
	}
}
