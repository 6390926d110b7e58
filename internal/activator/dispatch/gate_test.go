package dispatch

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A bench is a gate whose pods answer checks as the test says.
type bench struct {
	*Gate
	t        *testing.T
	config   Config
	settings *model.Settings
	status   sync.Map // Address to status; 200 if absent.
}

func withGate(t *testing.T, settings model.Settings, test func(b *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, settings: &settings, config: Config{MaxHeld: settings.MaxHeld}}
		b.Gate = New(Hooks{Observe: func(Status) {}, Passed: func(Target) {}, Check: func(_ context.Context, addr, _ string) int {
			status, _ := b.status.LoadOrStore(addr, 200)
			return status.(int)
		}}, 100)
		b.list()
		test(b)
		b.Close(errors.New("closed"))
		b.Wait()
	})
}

func (b *bench) list(pods ...catalog.Pod) {
	b.config.Groups = []Group{{Settings: b.settings, Workload: &catalog.Status{Pods: pods}}}
	b.Configure(b.config)
	synctest.Wait()
}

func (b *bench) join(r Request) *Ticket {
	ticket, err := b.Join(r)
	require.NoError(b.t, err)
	synctest.Wait()
	return ticket
}

func ready(addr string) catalog.Pod { return catalog.Pod{Addr: addr, Ready: true} }

// leaseOf returns nil for a ticket that is still waiting.
func leaseOf(t *Ticket) *Lease {
	synctest.Wait()
	select {
	case <-t.Done():
		lease, _ := t.Leave()
		return lease
	default:
		return nil
	}
}

func TestPicksThePodWithTheFewestOpenRequests(t *testing.T) {
	withGate(t, model.Settings{}, func(b *bench) {
		b.list(ready("a"))
		b.Try()
		b.Try()
		b.list(ready("a"), ready("b"))
		assert.Equal(t, "b", b.Try().Addr)
		second := b.Try()
		assert.Equal(t, "b", second.Addr)
		second.Release(Served)
		assert.Equal(t, "b", b.Try().Addr)
	})
}

func TestEarlyReleaseNeedsA2xxAndEndsWhenTheKubeletSpeaks(t *testing.T) {
	withGate(t, model.Settings{EarlyRelease: true}, func(b *bench) {
		b.status.Store("a", 404)
		b.list(catalog.Pod{Addr: "a"})
		ticket := b.join(Request{})
		time.Sleep(time.Second)
		assert.Nil(t, leaseOf(ticket))

		b.status.Store("a", 200)
		time.Sleep(urgentInterval)
		assert.NotNil(t, leaseOf(ticket))

		b.list(catalog.Pod{Addr: "a"}, ready("b"))
		assert.Equal(t, 1, b.Ready(nil))
		assert.Equal(t, "b", b.Try().Addr)
		assert.Equal(t, "b", b.Try().Addr)
	})
}

func TestUnreadyPodsAreLeftAloneByDefault(t *testing.T) {
	withGate(t, model.Settings{}, func(b *bench) {
		b.list(catalog.Pod{Addr: "a"})
		ticket := b.join(Request{})
		time.Sleep(time.Minute)
		_, checked := b.status.Load("a")
		assert.False(t, checked)
		b.list(ready("a"))
		assert.NotNil(t, leaseOf(ticket), "released with no time gone by")
	})
}

func TestReturningRequestKeepsItsPlaceInAFullQueue(t *testing.T) {
	withGate(t, model.Settings{MaxConcurrency: 1, MaxHeld: 1}, func(b *bench) {
		b.list(ready("a"))
		lease := b.Try()
		later := b.join(Request{Arrived: time.Now().Add(time.Second)})
		_, err := b.Join(Request{})
		assert.ErrorIs(t, err, ErrTooManyHeld)

		b.status.Store("a", 0)
		lease.Release(Unreachable)
		back := b.join(Request{Arrived: time.Now(), Returning: true})
		b.list(ready("a"), ready("b"))
		assert.Equal(t, "b", leaseOf(back).Addr)
		assert.Nil(t, leaseOf(later))
	})
}

func TestHeldBytesAreBoundedAndGivenBack(t *testing.T) {
	withGate(t, model.Settings{}, func(b *bench) {
		first := b.join(Request{Bytes: 60})
		_, err := b.Join(Request{Bytes: 60})
		assert.ErrorIs(t, err, ErrTooMuchHeld)
		_, _ = first.Leave()
		b.join(Request{Bytes: 100})
	})
}

func TestServiceHasTheRoomOfAllItsPods(t *testing.T) {
	withGate(t, model.Settings{MaxConcurrency: 2}, func(b *bench) {
		b.list(catalog.Pod{Addr: "service", Ready: true, Behind: 3})
		for range 6 {
			assert.NotNil(t, b.Try())
		}
		assert.Nil(t, b.Try())
	})
}

func TestRefusalSparesRequestsThatHaveAPod(t *testing.T) {
	broken := errors.New("cannot wake")
	withGate(t, model.Settings{MaxConcurrency: 1}, func(b *bench) {
		b.config.Refusal = broken
		b.list(ready("a"))
		require.NotNil(t, b.Try())
		ticket := b.join(Request{})
		assert.Nil(t, leaseOf(ticket))
		b.list()
		_, err := ticket.Leave()
		assert.Equal(t, broken, err)
	})
}

func TestFailuresSayNothingOfHowLongWorkTakes(t *testing.T) {
	withGate(t, model.Settings{}, func(b *bench) {
		b.list(ready("a"), ready("b"))
		for outcome, takes := range map[Outcome]time.Duration{Served: time.Second, Failed: time.Millisecond, Unreachable: 4 * time.Second} {
			lease := b.Try()
			time.Sleep(takes)
			lease.Release(outcome)
		}
		assert.InDelta(t, 1, b.Work().Seconds/b.Work().Done, 1e-6)
	})
}

func TestRequestThatWaitsOutARestIsReleased(t *testing.T) {
	withGate(t, model.Settings{MaxConcurrency: 1}, func(b *bench) {
		b.list(ready("a"), ready("b"))
		require.Equal(t, "a", b.Try().Addr)
		for range restAfter {
			b.Try().Release(Failed)
		}
		ticket := b.join(Request{})
		assert.Nil(t, leaseOf(ticket))
		time.Sleep(firstRest)
		assert.Equal(t, "b", leaseOf(ticket).Addr)
	})
}
