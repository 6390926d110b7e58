package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// An eventWorld is an API server that keeps Events for an hour, and the catalog
// and the demand that its scalers share.
type eventWorld struct {
	t       *testing.T
	catalog *catalog.Catalog
	leader  atomic.Pointer[eventScaler]

	mu            sync.Mutex
	demand        map[string]model.Demand
	events        map[string]*corev1.Event
	written       map[string]time.Time
	calls, writes int
	denied        string // A namespace.
}

// An eventScaler is a running autoscaler with a recorder.
type eventScaler struct {
	autoscale.Alone
	*Recorder
	world   *eventWorld
	changes *model.Changes
	logs    *observer.ObservedLogs
}

func (s *eventScaler) Leading() bool { return s.world.leader.Load() == s }
func (s *eventScaler) Err() error    { return nil }

// Run stores no record, so the pools' decision is left to the test.
func (s *eventScaler) Run(context.Context, func(decision.Record), func()) {}

func (s *eventScaler) adopt(stored string) {
	var record decision.Record
	require.NoError(s.world.t, json.Unmarshal([]byte(stored), &record))
	s.Pools.Adopt(record, time.Now())
	synctest.Wait()
}

func (*eventWorld) Loads(*catalog.Model, time.Time) map[string]model.PodLoad { return nil }

// withEvents runs a test with one scaler, which leads and has seen the entries.
func withEvents(t *testing.T, entries []catalog.Entry, test func(*eventWorld, *eventScaler)) {
	synctest.Test(t, func(t *testing.T) {
		w := &eventWorld{
			t: t, catalog: catalog.New(zap.NewNop()),
			demand: map[string]model.Demand{}, events: map[string]*corev1.Event{}, written: map[string]time.Time{},
		}
		w.catalog.Replace(catalog.Content{Entries: entries, Pools: eventPools})
		s := w.start()
		w.leader.Store(s)
		pass(1500 * time.Millisecond)
		test(w, s)
	})
}

var eventPools = model.Pools{{Name: "main", GPUs: model.OneGPU}}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *eventWorld) start() *eventScaler {
	client, err := kube.NewClient(&rest.Config{Host: "http://cluster.test", Transport: w}, "")
	require.NoError(w.t, err)
	core, logs := observer.New(zap.WarnLevel)
	s := &eventScaler{world: w, changes: model.NewChanges(), logs: logs}
	a := autoscale.New(autoscale.Config{Catalog: w.catalog, Demand: w, Changes: s.changes, Store: s, Log: zap.NewNop()})
	s.Recorder = NewRecorder(Config{Client: client, Autoscaler: a, Settled: w.Settled, Log: zap.New(core)})
	go a.Run(w.t.Context(), autoscale.Outputs{
		Listeners: []autoscale.Listener{s}, OnSweep: s.Observe, OnNotices: func(map[model.Key]model.Notice) {},
	})
	pass(100 * time.Millisecond) // So that a write never races with a sweep.
	go s.Recorder.Run(w.t.Context())
	return s
}

func (*eventWorld) Known() bool   { return true }
func (*eventWorld) Settled() bool { return true }

func (w *eventWorld) Demand(m *catalog.Model, _ time.Time) model.Demand {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.demand[m.Key.Name]
}

func (w *eventWorld) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls++
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	answer, event := httptest.NewRecorder(), w.events[path.Base(r.URL.Path)]
	if r.Method == http.MethodPost {
		event = &corev1.Event{}
	} else if event != nil && time.Since(w.written[event.Name]) > time.Hour {
		event = nil
	}
	switch {
	case strings.Contains(r.URL.Path, "/namespaces/"+w.denied+"/"):
		answer.WriteHeader(http.StatusForbidden)
	case event == nil:
		answer.WriteHeader(http.StatusNotFound)
	default:
		if string(body) != "{}" {
			err = json.Unmarshal(body, event)
			w.events[event.Name], w.written[event.Name] = event, time.Now()
			w.writes++
		}
		answer.Header().Set("Content-Type", "application/json")
		err = errors.Join(err, json.NewEncoder(answer).Encode(event))
	}
	return answer.Result(), err
}

// said returns the Events that have not expired, as "object Reason xCOUNT: message".
func (w *eventWorld) said() (lines []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, e := range w.events {
		if time.Since(w.written[name]) <= time.Hour {
			lines = append(lines, fmt.Sprintf("%s %s x%d: %s", e.InvolvedObject.Name, e.Reason, e.Count, e.Message))
		}
	}
	return lines
}

func (w *eventWorld) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// set gives the model m of the namespace a its pods and its demand.
func (w *eventWorld) set(status catalog.Status, demand model.Demand) {
	w.locked(func() { w.demand["m"] = demand })
	w.catalog.SetStatus(model.Ref{Namespace: "a", Name: "m"}, status)
}

func eventEntry(namespace, name string, values map[string]string) catalog.Entry {
	defaults := model.StandardDefaults
	defaults.Pools = eventPools
	settings, err := model.Parse(values, model.Target{Namespace: namespace, Name: name}, defaults)
	ref := model.Ref{Namespace: namespace, Name: name}
	return catalog.Entry{Spec: catalog.Spec{Ref: ref, UID: ref.String(), Settings: settings, Invalid: err}}
}

func justM(values map[string]string) []catalog.Entry {
	return []catalog.Entry{eventEntry("a", "m", values)}
}

var serving = catalog.Status{Replicas: 1, Counts: catalog.PodCounts{Running: 1, Ready: 1}}

func stuck(cause wait.Cause, detail string) catalog.Status {
	return catalog.Status{Replicas: 1, Startup: catalog.Startup{Wait: wait.Wait{Cause: cause, Detail: detail}}}
}

func asked(held int) model.Demand {
	return model.Demand{Held: held, LastActive: time.Now(), WakeStarted: time.Now()}
}

func TestWakeIsRecordedOnceByTwoScalers(t *testing.T) {
	withEvents(t, justM(nil), func(w *eventWorld, _ *eventScaler) {
		second := w.start()
		pass(time.Minute)
		require.Empty(t, w.said(), "a model that sleeps is no news")

		w.set(stuck(wait.Loading, ""), asked(1))
		pass(10 * time.Second)
		w.set(serving, model.Demand{})
		pass(2 * time.Second)
		want := []string{"m Waking x1: it is loading (loading)", "m Woke x1: it is ready, after about 10s"}
		require.ElementsMatch(t, want, w.said())

		w.leader.Store(second)
		pass(time.Minute)
		assert.ElementsMatch(t, want, w.said())
	})
}

func TestWakeWithNoLeaderIsRecordedByTheNext(t *testing.T) {
	withEvents(t, justM(nil), func(w *eventWorld, s *eventScaler) {
		w.leader.Store(nil)
		w.set(serving, model.Demand{})
		pass(7 * time.Second)
		require.Empty(t, w.said())
		w.leader.Store(s)
		pass(time.Second)
		assert.Equal(t, []string{"m Woke x1: it is ready"}, w.said())
	})
}

func TestRestartRepeatsNothing(t *testing.T) {
	entries := append(justM(map[string]string{"capacityRPS": "plenty"}), eventEntry("a", "up", nil))
	entries[0].WakeErr, entries[1].Status = errors.New("its settings are invalid"), serving
	withEvents(t, entries, func(w *eventWorld, _ *eventScaler) {
		pass(5 * time.Minute)
		w.leader.Store(w.start())
		pass(5 * time.Minute)
		require.Len(t, w.said(), 1)
		assert.Contains(t, w.said()[0], `m InvalidSettings x1: capacityRPS: "plenty"`)
	})
}

func TestLastingCauseOutlivesItsEvent(t *testing.T) {
	withEvents(t, justM(nil), func(w *eventWorld, _ *eventScaler) {
		w.set(stuck(wait.NoGPU, "0/3 nodes"), model.Demand{})
		pass(90 * time.Minute)
		assert.Equal(t, []string{"m CannotWake x5: no GPU is free for it (no_gpu); 0/3 nodes"}, w.said())

		w.set(catalog.Status{}, model.Demand{})
		pass(time.Hour)
		assert.Empty(t, w.said())
	})
}

func TestPassingFaultIsNotRecorded(t *testing.T) {
	withEvents(t, justM(nil), func(w *eventWorld, _ *eventScaler) {
		w.set(stuck(wait.NoGPU, ""), asked(1))
		pass(2 * time.Second)
		w.set(serving, model.Demand{})
		pass(time.Minute)
		assert.Equal(t, []string{"m Woke x1: it is ready, after about 2s"}, w.said())
	})
}

func TestCauseThatReturnsRightAfterAWakeIsRecordedAgain(t *testing.T) {
	withEvents(t, justM(nil), func(w *eventWorld, _ *eventScaler) {
		w.set(stuck(wait.OutOfMemory, ""), model.Demand{})
		pass(time.Minute)
		w.set(serving, model.Demand{})
		pass(time.Second)
		w.set(stuck(wait.OutOfMemory, ""), model.Demand{})
		pass(time.Minute)
		assert.Contains(t, w.said(), "m CannotWake x2: its server was killed for want of memory (out_of_memory)")
	})
}

func TestWakeThatTimesOutNamesItsCause(t *testing.T) {
	unreachable := stuck(wait.Unreachable, "pod m-1")
	unreachable.Counts.Ready = 1
	for words, status := range map[string]catalog.Status{
		"its server keeps crashing (crash_loop); pod m-1":                  stuck(wait.CrashLoop, "pod m-1"),
		"its pods are ready, but cannot be reached (unreachable); pod m-1": unreachable,
	} {
		withEvents(t, justM(map[string]string{"wakeTimeout": "1m"}), func(w *eventWorld, _ *eventScaler) {
			w.set(status, asked(0))
			pass(2 * time.Minute)
			assert.ElementsMatch(t, []string{"m CannotWake x1: " + words, "m WakeFailed x1: it was not ready within wakeTimeout: " + words}, w.said())
		})
	}
}

func TestFlappingModelIsCountedAndKeepsItsLatestCause(t *testing.T) {
	withEvents(t, justM(nil), func(w *eventWorld, _ *eventScaler) {
		for i := range 60 {
			w.set(serving, model.Demand{})
			pass(5 * time.Second)
			w.set(stuck(wait.CrashLoop, fmt.Sprint("restart ", i)), model.Demand{})
			pass(5 * time.Second)
		}
		pass(eventPause)
		assert.ElementsMatch(t, []string{"m Woke x60: it is ready", "m CannotWake x60: its server keeps crashing (crash_loop); restart 59"}, w.said())
		w.locked(func() { assert.LessOrEqual(t, w.writes, 2*21) })
	})
}

func TestThousandModelsAreRecordedAtASteadyPace(t *testing.T) {
	entries := make([]catalog.Entry, 1000)
	for i := range entries {
		entries[i] = eventEntry("a", fmt.Sprint("m", i), nil)
		entries[i].Warnings = []string{"take care"}
	}
	withEvents(t, entries, func(w *eventWorld, _ *eventScaler) {
		pass(eventDelay + 9*time.Second)
		assert.Len(t, w.said(), 10*eventsPerSecond)
		pass(91 * time.Second)
		assert.Len(t, w.said(), 1000)
		w.locked(func() { assert.Equal(t, 2000, w.calls) })
	})
}

func TestEventsKeepSecretsAndOtherNamespacesOut(t *testing.T) {
	pooled := map[string]string{"pool": "main"}
	entries := []catalog.Entry{
		eventEntry("b", "hidden", map[string]string{"pool": "main", "aliases": "m"}), eventEntry("a", "m", pooled),
		eventEntry("a", "leaky", map[string]string{"token": `sk-"secret`}),
	}
	withEvents(t, entries, func(w *eventWorld, s *eventScaler) {
		w.leader.Store(nil) // A leader would decide for itself.
		// The eviction is over before the next sweep.
		s.adopt(`{"version": 1, "seats": {"a/m": {"evicted": true}, "b/hidden": {"turn": 1}}}`)
		s.adopt(`{"version": 2, "seats": {"a/m": {"turn": 1}, "b/hidden": {"replicas": {"hidden": 1}}}}`)
		pass(2 * eventDelay)
		w.leader.Store(s)
		pass(time.Second)
		assert.Subset(t, w.said(), []string{
			"m Evicted x1: it gave up its room in pool main; next is a model of another namespace",
			"m Queued x1: it is number 1 in line for pool main, which is held by a model of another namespace; next is m (waiting_for_pool)",
			`m SettingsWarning x1: the name "m" leads to a model of another namespace; reach this model under /namespaces/a`,
		})
		all := strings.Join(w.said(), "\n")
		assert.Contains(t, all, "leaky InvalidSettings x1: token: unknown key")
		assert.NotContains(t, all, "secret")
	})
}

func TestMissingRightIsOneWarning(t *testing.T) {
	entries := []catalog.Entry{eventEntry("a", "m", nil), eventEntry("a", "n", nil), eventEntry("b", "other", nil), eventEntry("b", "aibrix", nil)}
	for i := range entries {
		entries[i].WakeErr = catalog.Paused("it is paused")
	}
	entries[3].UID = "" // It has no ScaledObject.
	withEvents(t, entries, func(w *eventWorld, s *eventScaler) {
		w.locked(func() { w.denied = "a" })
		pass(5 * time.Minute)
		assert.Equal(t, []string{"other Paused x1: it is paused (paused)"}, w.said())
		assert.Error(t, s.Recorder.Err())
		assert.Equal(t, 1, s.logs.Len())
		w.locked(func() {
			assert.Equal(t, 2+10, w.calls, "one attempt in each pause")
			w.denied = ""
		})

		pass(eventPause)
		assert.Len(t, w.said(), 3)
		assert.NoError(t, s.Recorder.Err())
	})
}
