package system

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	anyPort      = "127.0.0.1:0"
	pollInterval = 5 * time.Millisecond
)

// A world is where one test runs whole programs: a network and a model file.
type world struct {
	*testing.T
	network app.Network
	file    string
	client  *http.Client
}

// simulate runs a test on a fake clock, with the network in memory.
func simulate(t *testing.T, test func(w *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // For closing connections to time out.
		test(newWorld(t, newMemoryNetwork()))
	})
}

// onLoopback is for tests that depend on how real sockets behave.
func onLoopback(t *testing.T) *world { return newWorld(t, app.Defaults(config.Activator).Network) }

func newWorld(t *testing.T, network app.Network) *world {
	transport := &http.Transport{DialContext: network.Dial, DisableCompression: true, MaxIdleConnsPerHost: 100}
	t.Cleanup(transport.CloseIdleConnections)
	return &world{T: t, network: network, file: filepath.Join(t.TempDir(), "models.yaml"), client: &http.Client{Transport: transport}}
}

// models writes the model file. Each entry is YAML's flow style, without braces.
func (w *world) models(entries ...string) {
	text := "models: ["
	for _, entry := range entries {
		text += "\n  {" + entry + "},"
	}
	w.write(w.file, text+"\n]\n")
}

func (w *world) write(path, text string) {
	require.NoError(w, os.WriteFile(path+".new", []byte(text), 0o600))
	require.NoError(w, os.Rename(path+".new", path))
}

// pass lets fake time go by, and whatever it sets off come to rest.
func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) eventually(what string, condition func() bool) {
	w.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(pollInterval) {
		require.False(w, time.Now().After(deadline), "still waiting until %s", what)
	}
}

// A program is a running activator or scaler.
type program struct {
	*world
	traffic, admin, grpc string
	logs                 *observer.ObservedLogs
	// shutDown is SIGTERM. stop also waits for the program to end.
	shutDown, stop func()
}

func (w *world) activator(tweaks ...func(*app.Config)) *program {
	return w.start(config.Activator, tweaks...)
}

func (w *world) start(kind config.Program, tweaks ...func(*app.Config)) *program {
	core, logs := observer.New(zap.InfoLevel)
	cfg := app.Defaults(kind)
	cfg.Listen, cfg.AdminListen, cfg.GRPCListen = anyPort, anyPort, anyPort
	cfg.ModelFile, cfg.Network, cfg.Log = w.file, w.network, zap.New(core)
	cfg.ShutdownDelay, cfg.DrainTimeout = 0, time.Second
	for _, tweak := range tweaks {
		tweak(&cfg)
	}

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- app.Run(ctx, cfg) }()
	p := &program{world: w, logs: logs, shutDown: cancel}
	p.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(w, <-ended)
	})
	w.Cleanup(func() {
		if w.Failed() {
			p.showLog()
		}
	})
	w.Cleanup(p.stop)
	time.Sleep(pollInterval) // On the fake clock, this lets all that is not slow come to rest.
	w.eventually("it has started", func() bool { return p.logged("started") > 0 || len(ended) > 0 })
	require.Empty(w, ended, "it ended at once")

	ports := map[string]*string{"listen": &p.traffic, "admin-listen": &p.admin, "grpc-listen": &p.grpc}
	for _, entry := range logs.FilterMessage("listening").All() {
		fields := entry.ContextMap()
		*ports[fields["flag"].(string)] = fields["address"].(string)
	}
	return p
}

func (p *program) showLog() {
	for _, entry := range p.logs.All() {
		p.Log(entry.Time.Format("15:04:05.000"), entry.Message, entry.ContextMap())
	}
}

func (p *program) logged(text string) int { return p.logs.FilterMessageSnippet(text).Len() }

// reload rewrites the model file and waits for it to take effect.
func (p *program) reload(entries ...string) {
	before := p.logged("reloaded")
	p.models(entries...)
	p.eventually("the file is reloaded", func() bool { return p.logged("reloaded") > before })
}

// A pod is a model server that does what its test says, and keeps a record.
type pod struct {
	*world
	addr    string
	handler http.HandlerFunc
	health  atomic.Int64 // The status of /health; zero is 200.
	tweak   func(*http.Server)
	server  *http.Server
	// checkTime is how long a readiness check takes, in nanoseconds.
	checkTime atomic.Int64

	mu   sync.Mutex
	seen []seen
	open int
	peak int
}

type seen struct {
	*http.Request
	body string
}

// pod returns one that is up. With no handler, it answers with its address.
func (w *world) pod(handler http.HandlerFunc) *pod {
	p := &pod{world: w, addr: anyPort, handler: handler}
	if handler == nil {
		p.handler = func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, p.addr) }
	}
	w.Cleanup(p.kill)
	p.up()
	return p
}

// sleepingPod returns one that refuses connections until it is brought up.
func (w *world) sleepingPod(handler http.HandlerFunc) *pod {
	p := w.pod(handler)
	p.kill()
	synctest.Wait()
	return p
}

// entry returns the pod's line for the model file.
func (p *pod) entry(name string, settings ...string) string {
	return entry(name, []*pod{p}, settings...)
}

// service is entry for a plain HTTP service, which states no model.
func (p *pod) service(name string, settings ...string) string {
	return "name" + strings.TrimPrefix(p.entry(name, settings...), "model")
}

func entry(name string, pods []*pod, settings ...string) string {
	text := fmt.Sprintf("model: %q, endpoints: [", name)
	for _, p := range pods {
		text += fmt.Sprintf("%q,", p.addr)
	}
	text += "]"
	for _, setting := range settings {
		text += ", " + setting
	}
	return text
}

func (p *pod) up() {
	listener, err := p.network.Listen(p.addr)
	require.NoError(p, err)
	server := &http.Server{Handler: p}
	if p.tweak != nil {
		p.tweak(server)
	}
	p.server = server
	if p.addr == anyPort {
		p.addr = listener.Addr().String()
	}
	go func() { _ = server.Serve(listener) }()
}

func (p *pod) kill() { _ = p.server.Close() }

func (p *pod) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.UserAgent() == "rouse-probe" {
		p.answerCheck(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	p.mu.Lock()
	p.seen = append(p.seen, seen{r, string(body)})
	p.open++
	p.peak = max(p.peak, p.open)
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.open--
	}()
	p.handler(w, r)
}

func (p *pod) answerCheck(w http.ResponseWriter, r *http.Request) {
	if takes(r, time.Duration(p.checkTime.Load())) {
		w.WriteHeader(max(int(p.health.Load()), http.StatusOK))
	}
}

// takes spends d on a request, and reports whether its client has stayed. It sets no timer
// for no time: on the fake clock, two that are due at once can crash Go 1.26's race detector.
func takes(r *http.Request, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-r.Context().Done():
		return false
	}
}

func (p *pod) requests() []seen {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

func (p *pod) last() seen {
	p.Helper()
	all := p.requests()
	require.NotEmpty(p, all, "the pod got no request")
	return all[len(all)-1]
}

// load returns the requests that are open, and the most that were since the last call.
func (p *pod) load() (open, peak int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	peak, p.peak = p.peak, p.open
	return p.open, peak
}

// working is a handler that takes d to answer.
func working(d time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if takes(r, d) {
			fmt.Fprint(w, "done")
		}
	}
}

// streaming is a handler that sends n chat chunks, one each interval.
func streaming(n int, interval time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range n {
			fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":\"%d\"}}]}\n\n", i%10)
			w.(http.Flusher).Flush()
			if !takes(r, interval) {
				return
			}
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

// serve runs a plain server, for a pod that needs the request untouched.
func (w *world) serve(handler http.HandlerFunc) string {
	listener, err := w.network.Listen(anyPort)
	require.NoError(w, err)
	server := &http.Server{Handler: handler}
	w.Cleanup(func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String()
}

func (w *world) dial(addr string) net.Conn {
	conn, err := w.network.Dial(w.Context(), "tcp", addr)
	require.NoError(w, err)
	w.Cleanup(func() { _ = conn.Close() })
	return conn
}

// fake starts a simulated model server on loopback, and returns it with its
// line for the model file.
func (w *world) fake(cfg fakemodel.Config, settings ...string) (*fakemodel.Server, string) {
	server, err := fakemodel.Start(anyPort, cfg)
	require.NoError(w, err)
	w.Cleanup(server.Kill)
	return server, entry(cfg.Model, []*pod{{addr: server.Addr()}}, settings...)
}
