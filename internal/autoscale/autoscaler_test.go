package autoscale

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A fixture is a running autoscaler, and its demand source and actuator.
type fixture struct {
	*Autoscaler

	mu      sync.Mutex
	demand  map[string]model.Demand
	sums    int
	applied map[string]int
	notices map[model.Key]model.Notice
}

func withAutoscaler(t *testing.T, store Store, yaml string, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		content, err := file.Parse([]byte(yaml), model.StandardDefaults)
		require.NoError(t, err)
		f, c := &fixture{demand: map[string]model.Demand{}, applied: map[string]int{}}, catalog.New(zap.NewNop())
		f.Autoscaler = New(Config{Catalog: c, Demand: f, Changes: model.NewChanges(), Store: store, Log: zap.NewNop()})
		c.Subscribe(f.Autoscaler)
		c.Replace(content)
		go f.Run(t.Context(), Outputs{Actuators: []Actuator{f}, OnSweep: func(Sweep) {}, OnNotices: func(n map[model.Key]model.Notice) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.notices = n
		}})
		synctest.Wait()
		test(f)
	})
}

func (*fixture) Known() bool   { return true }
func (*fixture) Settled() bool { return true }

func (f *fixture) Demand(m *catalog.Model, _ time.Time) model.Demand {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sums++
	return f.demand[m.Key.Name]
}

func (f *fixture) Apply(_ context.Context, d Decision) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.applied[d.Workload.Ref.Name] = d.Replicas
}

func key(name string) model.Key { return model.Key{Namespace: "default", Name: name} }

// hold gives a model one held request, and so many arrivals in its window.
func (f *fixture) hold(name string, arrivals int) {
	f.mu.Lock()
	f.demand[name] = model.Demand{Arrivals: arrivals, Held: 1, LastActive: time.Now(), WakeStarted: time.Now(), Undrained: 1}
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

func TestChangeReachesTheActuatorWithNoTimer(t *testing.T) {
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

func (fullStore) Save(context.Context, Record) (Record, error) {
	return Record{}, errors.New("disk full")
}

func TestDecisionThatCannotBeStoredIsNotCarriedOut(t *testing.T) {
	withAutoscaler(t, fullStore{}, sharedGPU, func(f *fixture) {
		f.hold("a", 1)
		applied, _ := f.take()
		assert.Equal(t, map[string]int{"a": 0}, applied)
		assert.ErrorContains(t, f.Pools.Err(), "disk full")
	})
}
