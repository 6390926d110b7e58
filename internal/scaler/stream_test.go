package scaler

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A fixture is a service with one open stream, and KEDA's end of that.
type fixture struct {
	grpc.ServerStream
	service *Service
	ctx     context.Context
	began   time.Time

	mu       sync.Mutex
	decision autoscale.Decision
	events   []string
}

func withStream(t *testing.T, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		c, ref := catalog.New(zap.NewNop()), model.Ref{Namespace: "ns", Name: "m"}
		c.Replace(catalog.Content{Entries: []catalog.Entry{{Spec: catalog.Spec{Ref: ref}}}})
		ctx, cancel := context.WithCancel(t.Context())
		f := &fixture{ctx: ctx, began: time.Now(), decision: autoscale.Decision{Workload: c.Table().Workload(ref)}}
		f.service = New(Config{
			Catalog:    c,
			BeforePush: func(context.Context, autoscale.Decision) { f.note("before") },
			Decide: func(*catalog.Workload, time.Time) autoscale.Decision {
				f.mu.Lock()
				defer f.mu.Unlock()
				return f.decision
			},
		})
		go func() {
			assert.NoError(t, f.service.StreamIsActive(&pb.ScaledObjectRef{Namespace: "ns", Name: "m"}, f))
		}()
		synctest.Wait()
		test(f)
		cancel()
		synctest.Wait()
		assert.Empty(t, f.service.inboxes)
	})
}

func (f *fixture) Context() context.Context { return f.ctx }

func (f *fixture) Send(r *pb.IsActiveResponse) error {
	if !r.GetResult() {
		f.note("false")
	}
	f.note(time.Since(f.began).String())
	return nil
}

func (f *fixture) note(event string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
}

func (f *fixture) apply(d policy.Decision, held int) {
	f.mu.Lock()
	f.decision.Decision, f.decision.Demand.Held = d, held
	decision := f.decision
	f.mu.Unlock()
	f.service.Decided(decision)
	synctest.Wait()
}

func TestOnlyARiseFromZeroIsPushed(t *testing.T) {
	withStream(t, func(f *fixture) {
		for _, replicas := range []int{1, 1, 3, 0, 1} {
			f.apply(policy.Decision{Replicas: replicas}, 0)
			time.Sleep(time.Second)
		}
		assert.Equal(t, []string{"before", "0s", "before", "4s"}, f.events)
	})
}

func TestPushIsRepeatedEverLessOftenWhileRequestsWait(t *testing.T) {
	withStream(t, func(f *fixture) {
		f.service.BeforePush = nil
		f.apply(policy.Decision{Replicas: 1, Waking: true}, 1)
		time.Sleep(18 * time.Second)
		f.apply(policy.Decision{Replicas: 1}, 0)
		time.Sleep(30 * time.Second)
		assert.Equal(t, []string{"0s", "500ms", "1.5s", "3.5s", "7.5s", "12.5s", "17.5s"}, f.events)
	})
}
