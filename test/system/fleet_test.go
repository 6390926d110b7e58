package system

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

const (
	fleetSize     = 12
	fleetLoadTime = 5 * time.Second
	// step gives an answer of 20 tokens a second.
	step = 50 * time.Millisecond
)

// A fleet is the replicas of one workload, on servers that batch.
type fleet struct {
	*world
	name  string
	shape batching.Shape

	mu      sync.Mutex
	servers []*fakemodel.Server
}

func (w *world) fleet(name string, shape batching.Shape) *fleet {
	f := &fleet{world: w, name: name, shape: shape}
	w.Cleanup(func() { f.resize(0) })
	return f
}

func (f *fleet) addr(i int) string { return fmt.Sprintf("%s-%d:1", f.name, i) }

// entry returns the fleet's line for the model file. Its model is m.
func (f *fleet) entry(settings ...string) string {
	pods := make([]*pod, fleetSize)
	for i := range pods {
		pods[i] = &pod{addr: f.addr(i)}
	}
	return entry("m", pods, append(settings, "name: "+f.name, fmt.Sprint("maxReplicas: ", fleetSize))...)
}

// resize returns once the servers that it stops have finished their requests.
func (f *fleet) resize(n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.servers) < n {
		cfg := fakemodel.Config{
			Engine:   fakemodel.VLLM,
			Shape:    &f.shape,
			LoadTime: fleetLoadTime,
			Listen:   f.network.Listen,
		}
		server, err := fakemodel.Start(f.addr(len(f.servers)), cfg)
		if !assert.NoError(f, err) {
			return
		}
		f.servers = append(f.servers, server)
	}
	var stopping sync.WaitGroup
	for _, server := range f.servers[n:] {
		stopping.Go(func() { _ = server.Stop(context.Background()) })
	}
	stopping.Wait()
	f.servers = f.servers[:n]
}

// follow has the fleet keep to the size that a scaler asks for.
func (f *fleet) follow(scaler *program) {
	keda := scaler.keda(f.name)
	ctx, stop := context.WithCancel(f.Context())
	var following sync.WaitGroup
	following.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			if metrics, err := keda.GetMetrics(ctx, &pb.GetMetricsRequest{ScaledObjectRef: keda.ref}); err == nil {
				f.resize(int(metrics.GetMetricValues()[0].GetMetricValue()))
			}
		}
	})
	f.Cleanup(func() {
		stop()
		following.Wait()
	})
}

// A call is the kind of request that some clients send.
type call struct {
	prompt, answer int // In tokens.
	whole          bool
	key            string
}

func (c call) body() string {
	return fmt.Sprintf(`{"messages":[{"content":%q}],"model":"m","max_tokens":%d,"stream":%t}`,
		strings.Repeat("abcd", c.prompt), c.answer, !c.whole)
}

func (c call) to(ctx context.Context, p *program) *http.Request {
	url := "http://" + p.traffic + chatPath
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(c.body())))
	req.Header.Set("Authorization", "Bearer "+c.key)
	return req
}

// send returns how long the call waited for its first token, or beyond the time of its answer if that comes whole.
func (p *program) send(ctx context.Context, c call) (wait time.Duration, err error) {
	began := time.Now()
	resp, err := p.client.Do(c.to(ctx, p))
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	lines := bufio.NewReader(resp.Body)
	for line := ""; !strings.Contains(line, `"content"`) && err == nil; {
		line, err = lines.ReadString('\n')
	}
	wait = time.Since(began)
	if c.whole {
		wait -= time.Duration(c.answer) * step
	}
	_, _ = io.Copy(io.Discard, lines)
	return wait, err
}

// A crowd sends calls at random times, and counts those that are on time.
type crowd struct {
	call          atomic.Pointer[call]
	ended, onTime atomic.Int64
	stop          func()
}

// crowd spreads its calls over the activators.
func (w *world) crowd(rate float64, first call, activators ...*program) *crowd {
	c := new(crowd)
	c.call.Store(&first)
	ctx, cancel := context.WithCancel(w.Context())
	var calls sync.WaitGroup
	chance := rand.New(rand.NewPCG(1, 2))
	calls.Go(func() {
		for ctx.Err() == nil {
			to := activators[chance.IntN(len(activators))]
			calls.Go(func() { c.count(to.send(ctx, *c.call.Load())) })
			time.Sleep(time.Duration(chance.ExpFloat64() / rate * float64(time.Second)))
		}
	})
	c.stop = func() {
		cancel()
		calls.Wait()
	}
	w.Cleanup(c.stop)
	return c
}

func (c *crowd) count(wait time.Duration, err error) {
	c.ended.Add(1)
	if err == nil && wait <= 3*time.Second {
		c.onTime.Add(1)
	}
}

// watch returns the share of the next while's calls that are on time, and the sizes that a scaler asks for in it.
func (c *crowd) watch(scaler *program, name string, d time.Duration) (onTime float64, sizes []int) {
	c.ended.Store(0)
	c.onTime.Store(0)
	keda := scaler.keda(name)
	for range int(d.Seconds()) {
		if size := keda.desired(); len(sizes) == 0 || size != sizes[len(sizes)-1] {
			sizes = append(sizes, size)
		}
		scaler.pass(time.Second)
	}
	return float64(c.onTime.Load()) / float64(c.ended.Load()), sizes
}

// capacity returns what has been measured of a workload.
func (p *program) capacity(name string) status.Capacity {
	p.Helper()
	for _, m := range p.status().Models {
		if m.Name == name && m.Capacity != nil {
			return *m.Capacity
		}
	}
	require.Fail(p, "nothing has been measured", name)
	return status.Capacity{}
}
