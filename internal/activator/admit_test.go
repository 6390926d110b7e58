package activator

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/podclient"
)

// A fixture is an activator with the models m and spare, whose pods answer
// checks as the test says.
type fixture struct {
	*Model
	t       *testing.T
	catalog *catalog.Catalog
	status  sync.Map // Address to status; 200 if absent.
	// checkTime is how long a check takes.
	checkTime atomic.Int64
}

func withModel(t *testing.T, settings map[string]string, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, catalog: catalog.New(zap.NewNop())}
		noNetwork := func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no network") }
		servers := serverinfo.NewClient(podclient.New(noNetwork))
		defer servers.Close()
		a := New(Config{
			Catalog: f.catalog, Servers: servers, Probe: f.probe, OnChange: func(model.Key) {}, Log: zap.NewNop(),
		})
		defer a.Close(errors.New("closed"))

		var content catalog.Content
		for name, values := range map[string]map[string]string{"m": settings, "spare": nil} {
			s, err := model.Parse(values, model.Target{Name: name}, model.StandardDefaults)
			require.NoError(t, err)
			content.Entries = append(content.Entries, catalog.Entry{Spec: catalog.Spec{Ref: model.Ref{Namespace: "ns", Name: name}, Settings: s}})
		}
		f.catalog.Replace(content)
		f.Model = a.Model(model.Key{Namespace: "ns", Name: "m"})
		test(f)
	})
}

func (f *fixture) probe(_ context.Context, addr, _ string) int {
	time.Sleep(time.Duration(f.checkTime.Load()))
	status, _ := f.status.LoadOrStore(addr, 200)
	return status.(int)
}

func (f *fixture) set(name string, status catalog.Status) {
	f.catalog.SetStatus(model.Ref{Namespace: "ns", Name: name}, status)
	synctest.Wait()
}

func (f *fixture) list(pods ...catalog.Pod) { f.set("m", catalog.Status{Pods: pods}) }

func ready(addr string) catalog.Pod { return catalog.Pod{Addr: addr, State: catalog.Ready} }

// A call is a request on its way through Admit, and that request's client.
type call struct {
	heartbeats bool
	hasRemote  bool
	held       time.Duration
	lease      *Lease
	err        error
}

func (*call) Buffer() (int64, error)                { return 0, nil }
func (c *call) BeginHold() bool                     { return c.heartbeats }
func (c *call) EndHold(held time.Duration, _ error) { c.held = held }
func (c *call) MayUseRemote() bool                  { return c.hasRemote }
func (*call) MayUse(*catalog.Model) bool            { return true }

func (f *fixture) admit() *call { return f.admitAs(new(call)) }

func (f *fixture) admitAs(c *call) *call {
	go func() { c.lease, c.err = f.Admit(f.t.Context(), Request{Client: c}) }()
	synctest.Wait()
	return c
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fixture) held() int { return f.Meter.Activity().Held }

func TestEarlyReleaseNeedsA2xxAndEndsWhenTheKubeletSpeaks(t *testing.T) {
	withModel(t, map[string]string{"readinessPath": "/ready"}, func(f *fixture) {
		f.status.Store("a", 404)
		f.list(catalog.Pod{Addr: "a"})
		c := f.admit()
		pass(time.Second)
		assert.Equal(t, 1, f.held())

		f.status.Store("a", 200)
		pass(urgentInterval)
		assert.NotNil(t, c.lease)

		f.list(catalog.Pod{Addr: "a"}, ready("b"))
		assert.Equal(t, 1, f.Ready(f.Spec().Variants[0]))
		assert.Equal(t, "b", f.admit().lease.Addr)
		assert.Equal(t, "b", f.admit().lease.Addr)
	})
}

func TestUnreadyPodsAreLeftAloneByDefault(t *testing.T) {
	withModel(t, nil, func(f *fixture) {
		f.list(catalog.Pod{Addr: "a"})
		c := f.admit()
		pass(time.Minute)
		_, checked := f.status.Load("a")
		assert.False(t, checked)
		f.list(ready("a"))
		assert.NotNil(t, c.lease)
		assert.Equal(t, time.Minute, c.held, "released with no time gone by")
	})
}

func TestRefusalSparesRequestsThatHaveAPod(t *testing.T) {
	withModel(t, map[string]string{"maxConcurrency": "1"}, func(f *fixture) {
		f.set("m", catalog.Status{Pods: []catalog.Pod{ready("a")}, Startup: cannotStart})
		require.NotNil(t, f.admit().lease)
		c := f.admit()
		assert.Equal(t, 1, f.held())

		f.set("m", catalog.Status{Startup: cannotStart})
		assert.Equal(t, &WaitError{Model: "m", Why: cannotStart.Wait}, c.err)
	})
}

func TestRequestThatWaitsOutABackOffIsReleased(t *testing.T) {
	withModel(t, map[string]string{"maxConcurrency": "1"}, func(f *fixture) {
		f.list(ready("a"), ready("b"))
		require.Equal(t, "a", f.admit().lease.Addr)
		for range 3 {
			f.admit().lease.End(dispatch.Failed)
		}
		c := f.admit()
		assert.Equal(t, 1, f.held())
		pass(250 * time.Millisecond)
		assert.Equal(t, "b", c.lease.Addr)
	})
}

func TestHeartbeatsLengthenTheHold(t *testing.T) {
	withModel(t, nil, func(f *fixture) {
		silent, beating := f.admit(), f.admitAs(&call{heartbeats: true})
		pass(time.Hour)
		assert.Equal(t, f.Spec().Settings.HoldTimeout, silent.held)
		assert.Equal(t, f.Spec().Settings.WakeTimeout, beating.held)
		assert.ErrorAs(t, beating.err, new(*WaitError))
		assert.Zero(t, f.Meter.Open())
	})
}

func TestRetryCountsOneRequestAndOneHold(t *testing.T) {
	withModel(t, map[string]string{"holdTimeout": "10s"}, func(f *fixture) {
		c := f.admit()
		pass(4 * time.Second)
		f.list(ready("a"))
		f.status.Store("a", 0)
		assert.ErrorAs(t, c.lease.Retry(f.t.Context()), new(*WaitError))
		assert.Equal(t, 10*time.Second, c.held)
		c.lease.End(dispatch.Inconclusive)
		assert.Equal(t, 1, f.Meter.Demand(time.Now()).Arrivals)
		assert.Zero(t, f.Meter.Open())
	})
}

func TestFallbackCountsTheRequestWhileItServesIt(t *testing.T) {
	withModel(t, map[string]string{"fallbackModel": "spare"}, func(f *fixture) {
		f.set("spare", catalog.Status{Pods: []catalog.Pod{ready("s")}})
		c := f.admit()
		pass(time.Millisecond)
		spare := f.activator.Model(c.lease.Fallback().Key)
		assert.Equal(t, "s", c.lease.Addr)
		assert.Equal(t, []int{1, 1}, []int{f.Meter.Open(), spare.Meter.Open()})
		c.lease.End(dispatch.Served)
		assert.Equal(t, []int{0, 0}, []int{f.Meter.Open(), spare.Meter.Open()})
	})
}

func (*call) Cut() {}
