package dispatch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A contest runs tenants' clients against one pod. Each client sends its next
// request a moment after its last has ended.
type contest struct {
	*fixture
	takes  func(tenant string) time.Duration
	events []event // In order of time.
	open   map[string]int

	// These are since the last call of run.
	used        map[string]time.Duration
	peak        map[string]int
	longestGap  map[string]time.Duration // In which it had no request on the pod.
	lastOnAPod  map[string]time.Time
	lastArrival map[string]time.Time // Of the requests that got a pod.
}

// An event is the end of a request, or else the arrival of one.
type event struct {
	at     time.Time
	tenant string
	slot   *Slot
}

func newContest(t *testing.T, slots int, terms model.Tenants, takes func(string) time.Duration) *contest {
	c := &contest{fixture: newFixture(t, slots, "a"), takes: takes, open: map[string]int{}, lastArrival: map[string]time.Time{}}
	c.maxHeld = 1000
	c.SetTenants(terms)
	return c
}

func always(d time.Duration) func(string) time.Duration {
	return func(string) time.Duration { return d }
}

func (c *contest) schedule(e event) {
	i, _ := slices.BinarySearchFunc(c.events, e.at.Add(1), func(e event, at time.Time) int { return e.at.Compare(at) })
	c.events = slices.Insert(c.events, i, e)
}

func (c *contest) join(tenant string, clients int) {
	for range clients {
		c.schedule(event{at: c.now, tenant: tenant})
	}
}

func (c *contest) start(r Request, slot Slot) {
	if r.Arrived.Before(c.lastArrival[r.Tenant]) {
		c.t.Fatalf("%s is served out of its order", r.Tenant)
	}
	c.lastArrival[r.Tenant] = r.Arrived
	c.open[r.Tenant]++
	c.schedule(event{c.now.Add(c.takes(r.Tenant)), r.Tenant, &slot})
}

func (c *contest) run(d time.Duration) {
	c.used, c.peak, c.longestGap, c.lastOnAPod = map[string]time.Duration{}, map[string]int{}, map[string]time.Duration{}, map[string]time.Time{}
	for end := c.now.Add(d); c.events[0].at.Before(end); {
		e := c.events[0]
		c.events = c.events[1:]
		for name, n := range c.open {
			c.used[name] += time.Duration(n) * e.at.Sub(c.now)
			c.peak[name] = max(c.peak[name], n)
			if n > 0 || c.lastOnAPod[name].IsZero() {
				c.lastOnAPod[name] = e.at
			}
			c.longestGap[name] = max(c.longestGap[name], e.at.Sub(c.lastOnAPod[name]))
		}
		c.now = e.at
		r := Request{Tenant: e.tenant, Arrived: c.now}
		if e.slot != nil {
			c.Release(*e.slot, Served, c.now)
			c.open[e.tenant]--
			c.schedule(event{at: c.now.Add(time.Millisecond), tenant: e.tenant})
		} else if slot, ok := c.Try(r, c.now); ok {
			c.start(r, slot)
		} else {
			c.hold("", r)
		}
		for ticket, slot := c.Next(c.now); ticket != nil; ticket, slot = c.Next(c.now) {
			c.start(ticket.Request, slot)
		}
	}
}

func (c *contest) share(tenant string) float64 {
	var all time.Duration
	for _, used := range c.used {
		all += used
	}
	return c.used[tenant].Seconds() / all.Seconds()
}

func TestSharesFollowWeightsAndNobodyStarves(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		slots, terms, mean, weights := 1+random.IntN(6), model.Tenants{}, map[string]float64{}, 0.0
		c := newContest(t, slots, nil, func(name string) time.Duration {
			return time.Duration(mean[name] * (0.2 + 1.6*random.Float64()) * float64(time.Second))
		})
		for i := range 2 + random.IntN(4) {
			name := fmt.Sprint("t", i)
			terms[name], mean[name] = model.Tenant{Weight: float64(1 + random.IntN(5))}, []float64{0.3, 1, 4}[random.IntN(3)]
			weights += terms[name].Weight
			c.join(name, slots+1+random.IntN(30))
		}
		c.SetTenants(terms)
		c.run(30 * time.Minute / time.Duration(slots))
		for name, tenant := range terms {
			assert.InEpsilon(t, tenant.Weight/weights, c.share(name), 0.1, "seed %d, %s", seed, name)
			assert.Less(t, c.longestGap[name], longestDebt+15*time.Second, "seed %d, %s", seed, name)
		}
	}
}

func TestTheLightestTenantIsServedToo(t *testing.T) {
	c := newContest(t, 1, model.Tenants{"heavy": {Weight: 1e6}}, always(time.Second))
	c.join("heavy", 5)
	c.join("light", 5)
	c.run(10 * time.Minute)
	assert.Less(t, c.share("light"), 0.02)
	assert.LessOrEqual(t, c.longestGap["light"], longestDebt+time.Second)
}

func TestLongRequestsTakeNoMoreThanTheirShareOfSlots(t *testing.T) {
	c := newContest(t, 8, nil, func(name string) time.Duration {
		return map[string]time.Duration{"long": time.Hour, "short": time.Second}[name]
	})
	c.join("short", 20)
	c.run(10 * time.Second)
	c.join("long", 20)
	c.run(10 * time.Minute)
	assert.Equal(t, 4, c.peak["long"])
	assert.InDelta(t, 0.5, c.share("short"), 0.01)
}

func TestThePastGivesNoCreditAndNoDebt(t *testing.T) {
	c := newContest(t, 4, nil, always(time.Second))
	c.join("steady", 1)
	c.join("busy", 10)
	c.run(10 * time.Minute)
	require.Greater(t, c.share("busy"), 0.7)
	c.join("steady", 10)
	c.join("new", 10)
	c.run(20 * time.Second)
	for _, name := range []string{"steady", "busy", "new"} {
		assert.InDelta(t, 1.0/3, c.share(name), 0.05, name)
	}
}

func TestLimitedTenantLeavesTheRestToOthers(t *testing.T) {
	c := newContest(t, 8, model.Tenants{"limited": {Weight: 100, MaxConcurrency: 2}}, always(time.Second))
	c.join("limited", 50)
	c.join("other", 6)
	c.run(time.Minute)
	assert.Equal(t, map[string]int{"limited": 2, "other": 6}, c.peak)
	assert.InDelta(t, 0.25, c.share("limited"), 0.01)
	assert.Equal(t, c.Len(), c.Capped())
}

func (f *fixture) holdAll(tenant string, n int, bytes int64) {
	for i := range n {
		f.hold(fmt.Sprint(tenant, i), Request{Tenant: tenant, Bytes: bytes})
	}
}

func TestANewPodIsSharedByWeight(t *testing.T) {
	f := newFixture(t, 8)
	f.SetTenants(model.Tenants{"y": {Weight: 3}})
	f.holdAll("x", 10, 0)
	f.holdAll("y", 10, 0)
	f.list("a")
	assert.ElementsMatch(t, []string{"x0>a", "x1>a", "y0>a", "y1>a", "y2>a", "y3>a", "y4>a", "y5>a"}, f.released())
}

func TestDrainKeepsEveryTenantsPlace(t *testing.T) {
	f := newFixture(t, 0)
	f.holdAll("x", 2, 0)
	f.SetNotice(model.Notice{Draining: true})
	f.holdAll("y", 1, 0)
	f.hold("late", Request{Tenant: "x"})
	f.list("a")
	assert.Empty(t, f.released())
	f.SetNotice(model.Notice{})
	assert.Equal(t, []string{"x0>a", "y0>a", "x1>a", "late>a"}, f.released())
}

func (f *fixture) displacedBy(r Request) (names []string) {
	for _, ticket := range f.MakeRoom(r) {
		names = append(names, ticket.Value)
	}
	return names
}

func TestTheLongestQueueGivesWay(t *testing.T) {
	f := newFixture(t, 0)
	f.maxHeld = 5
	f.holdAll("x", 3, 0)
	f.holdAll("y", 2, 0)
	assert.Empty(t, f.displacedBy(Request{Tenant: "x"}))
	assert.Empty(t, f.displacedBy(Request{Tenant: "y"}), "it would be as long")
	assert.Equal(t, []string{"x2"}, f.displacedBy(Request{Tenant: "z"}))
	assert.Equal(t, 4, f.Len())
}

func TestTheLargestQueueGivesWay(t *testing.T) {
	f := newFixture(t, 0)
	f.holdAll("many", 10, 1)
	f.holdAll("large", 9, 10)
	assert.Empty(t, f.displacedBy(Request{Tenant: "z", Bytes: 60}), "none goes for a request that would not fit even so")
	assert.Equal(t, 19, f.Len())
	assert.Equal(t, []string{"large8", "large7", "large6"}, f.displacedBy(Request{Tenant: "z", Bytes: 25}))
}

func TestDebtsEndWithTheQueue(t *testing.T) {
	f := newFixture(t, 1, "a")
	slot := f.send()
	for i := range 10 {
		f.hold("", Request{Tenant: fmt.Sprint(i)})
		f.now = f.now.Add(time.Second)
		f.Release(slot, Served, f.now)
		_, slot = f.Next(f.now)
	}
	f.Release(slot, Served, f.now)
	require.NotEmpty(t, f.tenants)
	f.Release(f.send(), Served, f.now)
	assert.Empty(t, f.tenants)
}

func TestUncontendedRequestsAllocateNothing(t *testing.T) {
	f := newFixture(t, 4, "a", "b")
	f.SetTenants(model.Tenants{"x": {MaxConcurrency: 2}})
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		x, _ := f.Try(Request{Tenant: "x"}, f.now)
		y, _ := f.Try(Request{Tenant: "y"}, f.now)
		f.Release(x, Served, f.now)
		f.Release(y, Served, f.now)
		f.Next(f.now)
	}))
}
