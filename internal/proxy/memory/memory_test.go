package memory

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A request ends when it is evicted, unless it is stuck.
type request struct {
	*Account
	stuck, wasEvicted bool
}

func (r *request) Evict() {
	if r.wasEvicted = true; !r.stuck {
		go r.Close()
	}
}

// A budget of 106 is crowded above 100.

// hold returns a request that has so many bytes, for a model or, given "", as an upload.
func hold(t *testing.T, b *Budget, name string, n int64) *request {
	r := new(request)
	r.Account = b.Open(t.Context(), r, time.Now())
	require.NoError(t, r.Take(n))
	if name != "" {
		r.Hold(model.Key{Name: name})
	}
	return r
}

func evicted(requests ...*request) (which []bool) {
	for _, r := range requests {
		which = append(which, r.wasEvicted)
	}
	return which
}

func TestNewestOfTheModelThatHoldsTheMostGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(106)
		first, second, third, large := hold(t, b, "many", 20), hold(t, b, "many", 20), hold(t, b, "many", 20), hold(t, b, "one", 40)
		hold(t, b, "", 15)
		assert.Equal(t, []bool{false, false, true, false}, evicted(first, second, third, large))
		assert.EqualValues(t, 95, b.Used())
	})
}

func TestRequestThatWouldHoldTheMostIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(106)
		other, upload := hold(t, b, "m", 40), hold(t, b, "", 50)
		assert.ErrorIs(t, upload.Take(11), ErrNoRoom)
		assert.ErrorIs(t, hold(t, b, "", 0).Take(107), ErrNoRoom)
		assert.Equal(t, []bool{false, false}, evicted(other, upload))
	})
}

func TestSmallUploadsThatStallGiveWayToALargerOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(106)
		for range 50 {
			hold(t, b, "", 2)
		}
		time.Sleep(time.Second)
		hold(t, b, "", 30)
		assert.EqualValues(t, 100, b.Used(), "no more are evicted than it needs")
	})
}

func TestRequestThatDoesNotEndIsPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(106)
		old, stuck := hold(t, b, "m", 50), hold(t, b, "m", 50)
		stuck.stuck = true
		hold(t, b, "", 10)
		assert.Equal(t, []bool{true, true}, evicted(old, stuck))
	})
}

func TestBudgetIsNeverExceededAndAllComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(1000)
		var wg sync.WaitGroup
		for seed := range uint64(300) {
			wg.Go(func() {
				random, r := rand.New(rand.NewPCG(seed, 0)), new(request)
				r.Account = b.Open(t.Context(), r, time.Now())
				defer r.Close()
				for r.Take(random.Int64N(60)) == nil && random.IntN(10) > 0 {
					assert.LessOrEqual(t, b.Used(), b.Total())
					switch key := (model.Key{Name: []string{"a", "b"}[random.IntN(2)]}); random.IntN(4) {
					case 0:
						r.Hold(key)
					case 1:
						_ = r.Run(key)
					}
					r.Release(random.Int64N(20))
					time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
				}
			})
		}
		wg.Wait()
		assert.Equal(t, []int64{0, 0}, []int64{b.used, b.leaving})
		assert.Empty(t, b.owners)
		assert.Zero(t, b.staged)
	})
}

func TestOrdinaryRequestNeitherWaitsNorGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(256 << 20)
		ordinary := hold(t, b, "", 200_000)
		time.Sleep(time.Second)
		large := hold(t, b, "", b.crowded()-200_000)
		large.stuck = true
		began := time.Now()
		assert.NoError(t, ordinary.Take(200_000))
		assert.Zero(t, time.Since(began))
		assert.Equal(t, []bool{false, true}, evicted(ordinary, large))
	})
}

func TestLoneRequestMayHaveTheWholeBudget(t *testing.T) {
	assert.EqualValues(t, 106, hold(t, NewBudget(106), "", 106).Used())
}

func TestWaitForTheTurnIsNotHeldAgainstARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(1 << 20)
		endTurn, err := hold(t, b, "", 0).TakeTurn()
		require.NoError(t, err)
		waiting := hold(t, b, "", 60)
		go func() { _, _ = waiting.TakeTurn() }()
		time.Sleep(time.Minute)
		for range 300 {
			hold(t, b, "", 4000)
			time.Sleep(time.Millisecond)
		}
		assert.False(t, waiting.wasEvicted)
		endTurn()
	})
}

func TestLargeRequestAgesWhileItWaitsForTheTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(8 << 20)
		endTurn, err := hold(t, b, "", 0).TakeTurn()
		require.NoError(t, err)
		waiting := hold(t, b, "", 2<<20)
		go func() { _, _ = waiting.TakeTurn() }()
		time.Sleep(time.Second)
		hold(t, b, "", 6<<20)
		assert.True(t, waiting.wasEvicted)
		endTurn()
	})
}

// run returns a request that has so many bytes, and runs on a model's pod.
func run(t *testing.T, b *Budget, name string, n int64) *request {
	r := hold(t, b, "", n)
	require.NoError(t, r.Run(model.Key{Name: name}))
	return r
}

func TestHeldRequestsGiveWayBeforeRunningOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(106)
		running, a, c, d := run(t, b, "warm", 60), hold(t, b, "a", 13), hold(t, b, "c", 14), hold(t, b, "d", 13)
		hold(t, b, "", 14)
		assert.Equal(t, []bool{false, false, true, false}, evicted(running, a, c, d))
	})
}

func TestManySmallHoldersGiveWayToALargerUpload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(106)
		for i := range 50 {
			hold(t, b, strconv.Itoa(i), 2)
		}
		hold(t, b, "", 10)
		assert.EqualValues(t, 100, b.Used())
	})
}

func TestModelThatRunsTheMostIsRefusedMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(106)
		first, waited := run(t, b, "m", 81), hold(t, b, "m", 2)
		newcomer := hold(t, b, "", 1)
		assert.ErrorIs(t, newcomer.Run(model.Key{Name: "m"}), ErrNoRoom)
		newcomer.Close()
		assert.NoError(t, waited.Run(model.Key{Name: "m"}))
		other := run(t, b, "other", 12)
		hold(t, b, "", 6) // Running requests now leave no room for the others.
		assert.Equal(t, []bool{false, true, false}, evicted(first, waited, other))
	})
}
