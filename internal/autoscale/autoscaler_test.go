package autoscale

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A fixture is a running autoscaler, and its demand source and listener.
type fixture struct {
	*Autoscaler

	mu      sync.Mutex
	demand  map[string]model.Demand
	sums    int
	applied map[string]int
	notices map[model.Key]model.Notice
}

// byRate has a replica take one request a second.
func byRate() model.Defaults {
	defaults := model.StandardDefaults
	defaults.CapacityRPS = 1
	return defaults
}

func withAutoscaler(t *testing.T, store Store, yaml string, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) { test(startAutoscaler(t, store, yaml)) })
}

func startAutoscaler(t *testing.T, store Store, yaml string) *fixture {
	content, err := file.Parse([]byte(yaml), byRate())
	require.NoError(t, err)
	f := &fixture{demand: map[string]model.Demand{}, applied: map[string]int{}}
	c := catalog.New(zap.NewNop())
	f.Autoscaler = New(Config{Catalog: c, Demand: f, Changes: model.NewChanges(), Store: store, Log: zap.NewNop()})
	c.Subscribe(f.Autoscaler)
	c.Replace(content)
	onNotices := func(n map[model.Key]model.Notice) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notices = n
	}
	go f.Run(t.Context(), Outputs{Listeners: []Listener{f}, OnSweep: func(Sweep) {}, OnNotices: onNotices})
	synctest.Wait()
	return f
}

func (*fixture) Known() bool   { return true }
func (*fixture) Settled() bool { return true }

func (*fixture) Loads(*catalog.Model, time.Time) lifecycle.Loads { return nil }

func (f *fixture) Demand(m *catalog.Model, _ time.Time) model.Demand {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sums++
	return f.demand[m.Key.Name]
}

func (f *fixture) Decided(d Decision) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.applied[d.Workload.Ref.Name] = d.Replicas
}

func key(name string) model.Key { return model.Key{Namespace: "default", Name: name} }

// hold gives a model one held request, and so many arrivals in its window.
func (f *fixture) hold(name string, arrivals int) {
	f.mu.Lock()
	f.demand[name] = model.Demand{Arrivals: arrivals, Held: 1, LastActive: time.Now(), WakeStarted: time.Now()}
	f.mu.Unlock()
	f.config.Changes.Add(key(name))
	synctest.Wait()
}

// take returns the replicas that were applied since the last call, and how often demand was summed.
func (f *fixture) take() (applied map[string]int, sums int) {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	applied, sums, f.applied, f.sums = f.applied, f.sums, map[string]int{}, 0
	return applied, sums
}

const withRole = "models: [{model: a}, {name: prefill, follows: a, minRatio: 2}, {model: asleep}]"

func TestChangeReachesTheListenerWithNoTimer(t *testing.T) {
	withAutoscaler(t, Alone{}, withRole, func(f *fixture) {
		f.hold("a", 60)
		applied, sums := f.take()
		assert.Equal(t, map[string]int{"a": 2, "prefill": 4}, applied)
		assert.Equal(t, 1, sums)
	})
}

func TestSweepSumsEachModelOnceAndSkipsTheDormant(t *testing.T) {
	withAutoscaler(t, Alone{}, withRole, func(f *fixture) {
		f.hold("a", 1)
		f.take()
		time.Sleep(time.Second)
		applied, sums := f.take()
		assert.Equal(t, map[string]int{"a": 1, "prefill": 2}, applied)
		assert.Equal(t, 2, sums)
	})
}

const sharedGPU = "pools: {p: 1}\nmodels: [{model: a, pool: p}, {model: b, pool: p}]"

func TestPoolGrantsOneAndExplainsToTheOther(t *testing.T) {
	withAutoscaler(t, Alone{}, sharedGPU, func(f *fixture) {
		f.hold("a", 1)
		f.hold("b", 1)
		applied, _ := f.take()
		assert.Equal(t, map[string]int{"a": 1, "b": 0}, applied)
		f.mu.Lock()
		defer f.mu.Unlock()
		assert.Contains(t, f.notices[key("b")].Note, "number 1 in line for pool p, which is held by a")
	})
}

type deniedStore struct{ Alone }

func (deniedStore) Err() error { return errors.New("forbidden") }

func TestStoreFailureSpeaksOfPoolsOnlyIfThereAreSome(t *testing.T) {
	withAutoscaler(t, deniedStore{}, sharedGPU, func(f *fixture) {
		assert.ErrorContains(t, f.Pools.Err(), "the pools' models keep their size")
	})
	withAutoscaler(t, deniedStore{}, withRole, func(f *fixture) {
		require.ErrorContains(t, f.Pools.Err(), "forbidden")
		assert.NotContains(t, f.Pools.Err().Error(), "pool")
	})
}

type fullStore struct{ Alone }

func (fullStore) Save(context.Context, decision.Record) (decision.Record, error) {
	return decision.Record{}, errors.New("disk full")
}

func TestDecisionThatCannotBeStoredIsNotCarriedOut(t *testing.T) {
	withAutoscaler(t, fullStore{}, sharedGPU, func(f *fixture) {
		f.hold("a", 1)
		applied, _ := f.take()
		assert.Equal(t, map[string]int{"a": 0}, applied)
		assert.ErrorContains(t, f.Pools.Err(), "disk full")
	})
}

// A lease is a store that can be tampered with. Like a watch, it tells of each write afterwards.
type lease struct {
	Alone
	mu       sync.Mutex
	record   decision.Record
	revision int
	events   chan decision.Record
}

func (l *lease) Run(ctx context.Context, seen func(decision.Record), _ func()) {
	seen(decision.Record{})
	for {
		select {
		case r := <-l.events:
			seen(r)
		case <-ctx.Done():
			return
		}
	}
}

func (l *lease) Save(_ context.Context, r decision.Record) (decision.Record, error) {
	if r.Revision != l.held().Revision {
		return r, errors.New("conflict")
	}
	return l.put(r), nil
}

// put with no version is a deletion.
func (l *lease) put(r decision.Record) decision.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.Version > 0 {
		l.revision++
		r.Revision = strconv.Itoa(l.revision)
	}
	l.record = r
	l.events <- r
	return r
}

func (l *lease) held() decision.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record
}

func TestPoolsCarryOnWhenTheirLeaseIsDeletedOrRestored(t *testing.T) {
	const models = "pools: {p: 3}\nmodels: [{model: a, pool: p}, {model: b, pool: p}, {model: c, pool: p}]"
	for _, restored := range []bool{false, true} {
		store := new(lease)
		synctest.Test(t, func(t *testing.T) {
			store.events = make(chan decision.Record, 100)
			f := startAutoscaler(t, store, models)
			f.hold("a", 1)
			var older decision.Record
			if restored {
				older = store.held()
			}
			f.hold("b", 1)

			store.put(older)
			synctest.Wait()
			assert.Len(t, store.held().Entries, 2, "the decision is stored again")
			f.hold("c", 1)
			applied, _ := f.take()
			assert.Equal(t, map[string]int{"a": 1, "b": 1, "c": 1}, applied)
			assert.NoError(t, f.Pools.Err())
		})
	}
}

func TestScheduleOfAParkedModelTakesRoomOnlyAsEarlyAsAnUnparkNeeds(t *testing.T) {
	const models = "pools: {p: 1}\nmodels: [{model: a, pool: p, park: vllm}]"
	content, err := file.Parse([]byte(models), model.StandardDefaults)
	require.NoError(t, err)
	begins := time.Now().Add(time.Hour)
	entry := &content.Entries[0]
	entry.Orders.Schedules = []model.Schedule{{Start: moment(begins), End: moment(begins.Add(time.Hour)), Replicas: 1}}
	entry.Status.Replicas = 1
	c := catalog.New(zap.NewNop())
	c.Replace(content)
	a := New(Config{Catalog: c, Demand: new(fixture), Changes: model.NewChanges(), Log: zap.NewNop()})
	parked := lifecycle.State{Phase: lifecycle.Parked, LoadTime: time.Minute, UnparkTime: time.Second}
	a.Pools.Adopt(decision.Record{Entries: decision.Entries{"default/a": {State: parked}}}, time.Now())

	scheduled := func(before time.Duration) int {
		return a.Desired(c.Table().Workload(entry.Ref), model.Demand{}, begins.Add(-before)).Scheduled
	}
	assert.Zero(t, scheduled(22*time.Second))
	assert.Equal(t, 1, scheduled(21*time.Second))
}

// A moment is a schedule that comes once a day.
type moment time.Time

func (m moment) Next(t time.Time) time.Time {
	if t.Before(time.Time(m)) {
		return time.Time(m)
	}
	return time.Time(m).Add(24 * time.Hour)
}
