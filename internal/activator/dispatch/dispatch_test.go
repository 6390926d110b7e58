package dispatch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A fixture is a dispatcher and its clock. Each held request carries a name.
type fixture struct {
	Dispatcher[string]
	t        *testing.T
	settings model.Settings
	now      time.Time
}

func newFixture(t *testing.T, maxConcurrency int, addrs ...string) *fixture {
	f := &fixture{t: t, settings: model.Settings{MaxConcurrency: maxConcurrency}, now: time.Unix(1e9, 0)}
	f.pick, f.maxHeld, f.MaxHeldBytes = leastLoaded, 100, 100
	f.list(addrs...)
	return f
}

// list sets pods that are ready, have passed their check, and are each a variant of their own.
func (f *fixture) list(addrs ...string) {
	var targets []Target
	for _, addr := range addrs {
		targets = append(targets, Target{Pod: catalog.Pod{Addr: addr, State: catalog.Ready}, Variant: addr, Settings: &f.settings})
	}
	f.SetPods(targets)
	for _, p := range f.Pods() {
		f.Checked(p, Serving)
	}
}

func (f *fixture) send() Slot {
	f.t.Helper()
	slot, ok := f.Try(Request{}, f.now)
	require.True(f.t, ok)
	return slot
}

func (f *fixture) mustQueue() bool {
	_, ok := f.Try(Request{}, f.now)
	return !ok
}

func (f *fixture) hold(name string, r Request) *Ticket[string] {
	f.t.Helper()
	ticket, err := f.Push(r, name)
	require.NoError(f.t, err)
	return ticket
}

// released returns "request>pod" for each held request that now gets a slot.
func (f *fixture) released() (got []string) {
	for ticket, slot := f.Next(f.now); ticket != nil; ticket, slot = f.Next(f.now) {
		got = append(got, ticket.Value+">"+slot.Pod.Addr)
	}
	return got
}

func TestPicksThePodWithTheFewestOpenRequests(t *testing.T) {
	f := newFixture(t, 0, "a")
	f.send()
	f.send()
	f.list("a", "b")
	assert.Equal(t, "b", f.send().Pod.Addr)
	second := f.send()
	assert.Equal(t, "b", second.Pod.Addr)
	f.Release(second, Served, f.now)
	assert.Equal(t, "b", f.send().Pod.Addr)
}

func TestPickerSeesOnlyHealthyPodsWithRoom(t *testing.T) {
	f := newFixture(t, 1, "full", "loading", "draining", "a", "b")
	f.send()
	f.Checked(f.Pods()[1], Loading)
	f.SetNotice(model.Notice{DrainingVariants: []string{"draining"}})
	var offered []string
	f.pick = func(_ Request, eligible []*Pod) *Pod {
		for _, p := range eligible {
			offered = append(offered, p.Addr)
		}
		return eligible[1]
	}
	assert.Equal(t, "b", f.send().Pod.Addr)
	assert.Equal(t, []string{"a", "b"}, offered)
}

func TestRetryKeepsItsPlaceInAFullQueue(t *testing.T) {
	f := newFixture(t, 1, "a")
	f.maxHeld = 1
	slot := f.send()
	f.hold("later", Request{Arrived: f.now.Add(time.Second)})
	_, err := f.Push(Request{}, "")
	assert.ErrorIs(t, err, ErrTooManyHeld)

	f.Release(slot, Unreachable, f.now)
	f.hold("retry", Request{Arrived: f.now, Retry: true})
	assert.Empty(t, f.released(), "the pod must pass a check again")
	f.list("b")
	assert.Equal(t, []string{"retry>b"}, f.released())
}

func TestHeldBytesAreBoundedAndGivenBack(t *testing.T) {
	f := newFixture(t, 0)
	first := f.hold("", Request{Bytes: 60})
	_, err := f.Push(Request{Bytes: 60}, "")
	assert.ErrorIs(t, err, ErrTooMuchHeld)
	f.Remove(first)
	f.Remove(first)
	f.hold("", Request{Bytes: 100})
	_, err = f.Push(Request{Bytes: 1}, "")
	assert.ErrorIs(t, err, ErrTooMuchHeld)
}

func TestServiceHasTheRoomOfAllItsPods(t *testing.T) {
	f := newFixture(t, 2, "service")
	f.Pods()[0].Behind = 3
	for range 6 {
		f.send()
	}
	assert.True(t, f.mustQueue())
}

func TestPodThatReturnsIsNotTakenForIdle(t *testing.T) {
	f := newFixture(t, 1, "a")
	slot := f.send()
	f.list()
	f.list("a")
	assert.True(t, f.mustQueue())
	f.list()
	f.Release(slot, Served, f.now)
	assert.Empty(t, f.Pods())
}

func TestDrainKeepsTheQueueForTheNextTurn(t *testing.T) {
	f := newFixture(t, 1, "a")
	slot := f.send()
	f.hold("early", Request{})
	f.SetNotice(model.Notice{Draining: true})
	f.hold("late", Request{})

	assert.False(t, f.Drained())
	f.Release(slot, Served, f.now)
	assert.Empty(t, f.released())
	assert.True(t, f.Drained())

	f.SetNotice(model.Notice{})
	assert.Equal(t, []string{"early>a"}, f.released())
}

func TestFailuresSayNothingOfHowLongWorkTakes(t *testing.T) {
	f := newFixture(t, 0, "a", "b")
	for outcome, takes := range map[Outcome]time.Duration{Served: time.Second, Failed: time.Millisecond, Unreachable: 4 * time.Second} {
		slot := f.send()
		f.now = f.now.Add(takes)
		f.Release(slot, outcome, f.now)
	}
	work := f.Work(f.now)
	assert.InDelta(t, 1, work.Seconds/work.Done, 1e-6)
}

func TestLongStreamThatFailsLeavesTheOthersTime(t *testing.T) {
	f := newFixture(t, 0, "a")
	stream := f.send()
	for range 1000 {
		slot := f.send()
		f.now = f.now.Add(200 * time.Millisecond)
		f.Release(slot, Served, f.now)
	}
	f.Release(stream, Failed, f.now)
	work := f.Work(f.now)
	assert.InDelta(t, 0.2, work.Seconds/work.Done, 1e-6)
}

func TestFailingPodDoesNotEmptyTheQueueWhileTheOthersAreFull(t *testing.T) {
	f := newFixture(t, 1, "busy", "broken")
	require.Equal(t, "busy", f.send().Pod.Addr)
	for range 100 {
		f.hold("", Request{})
	}
	for end := f.now.Add(30 * time.Second); f.now.Before(end); f.now = f.now.Add(10 * time.Millisecond) {
		if ticket, slot := f.Next(f.now); ticket != nil {
			f.Release(slot, Failed, f.now)
		}
	}
	assert.Equal(t, 100-13, f.Len(), "three fail, and then one after each back-off of up to 4 s")
	assert.True(t, f.Ejected(f.Pods()[1]))
}

func TestBadRequestsDoNotEjectTheOnlyPodThatHasRoom(t *testing.T) {
	f := newFixture(t, 1, "busy", "healthy")
	f.send()
	for range 20 {
		f.Release(f.send(), Failed, f.now)
		f.now = f.now.Add(firstBackOff)
	}
	assert.False(t, f.Ejected(f.Pods()[1]))
}
