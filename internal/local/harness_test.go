package local_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/cli"
	"github.com/rouse-scaler/rouse/internal/config"
)

// patience only ends a test that would otherwise hang.
const patience = time.Minute

// TestMain lets this binary stand in for a model server, and for the rouse command.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case "server":
		fmt.Println(runServer(os.Args[2]))
		os.Exit(1)
	case "serve":
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
		os.Exit(cli.Run(ctx, os.Args, nil, os.Stdout, os.Stderr))
	}
	_ = os.Setenv("ROUSE_SECRET", "for Rouse alone")
	goleak.VerifyTestMain(m)
}

// An answer is what the server says of itself.
type answer struct {
	PID       int
	Args, Env []string
	Host      string
	Asleep    bool
	Checks    int64
}

// runServer sends an answer, and then keeps the stream open until the file that
// the query names exists. Like a real server, it drops its streams at SIGTERM.
// It has vLLM's routes for parking.
func runServer(port string) error {
	fmt.Println("listening")
	var asleep atomic.Bool
	var faults faults
	faults.listen()
	http.HandleFunc("POST /sleep", func(http.ResponseWriter, *http.Request) { asleep.Store(true) })
	http.HandleFunc("POST /wake_up", func(http.ResponseWriter, *http.Request) { asleep.Store(false) })
	http.HandleFunc("GET /is_sleeping", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"is_sleeping":%t}`, asleep.Load()) })
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if faults.answer(w, r) {
			return
		}
		if r.Method != http.MethodPost {
			http.NotFound(w, r) // As Ollama answers /health.
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		a := answer{os.Getpid(), os.Args[3:], os.Environ(), r.Host, asleep.Load(), faults.checks.Load()}
		_ = json.NewEncoder(w).Encode(a)
		_ = http.NewResponseController(w).Flush()
		for until := r.URL.Query().Get("until"); until != "" && r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			faults.dropIfDying()
			if _, err := os.Stat(until); err == nil {
				return
			}
		}
	})
	return http.ListenAndServe("127.0.0.1:"+port, nil)
}

// faults are what can go wrong with the server.
type faults struct {
	dead, dying atomic.Bool
	checks      atomic.Int64
}

// listen has its engine die at SIGUSR1. At SIGUSR2 all of it does, and as after a SIGKILL its port closes last.
func (f *faults) listen() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		if <-signals == syscall.SIGUSR1 {
			fmt.Println("RuntimeError: the engine is dead")
			f.dead.Store(true)
			return
		}
		f.dying.Store(true)
		time.Sleep(200 * time.Millisecond)
		os.Exit(1)
	}()
}

func (f *faults) dropIfDying() {
	if f.dying.Load() {
		panic(http.ErrAbortHandler)
	}
}

func (f *faults) answer(w http.ResponseWriter, r *http.Request) (answered bool) {
	f.dropIfDying()
	if r.URL.Path == "/health" {
		f.checks.Add(1)
	}
	if f.dead.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	}
	return false
}

// A machine is a folder with a model file, and a "rouse serve" of it.
type machine struct {
	*testing.T
	dir, addr, admin string
	logs             *observer.ObservedLogs
}

func newMachine(t *testing.T, models string) *machine {
	t.Parallel()
	m := &machine{T: t, dir: t.TempDir()}
	m.setModels(models)
	return m
}

// serve runs Rouse in this process until the test ends.
func serve(t *testing.T, models string) *machine {
	m := newMachine(t, models)
	cfg := app.Defaults(config.Serve)
	core, logs := observer.New(zap.InfoLevel)
	cfg.ModelFile, cfg.DrainTimeout, cfg.Log, m.logs = m.path("models.yaml"), 0, zap.New(core), logs
	listeners := map[string]net.Listener{}
	for flag, addr := range map[string]*string{cfg.Listen: &m.addr, cfg.AdminListen: &m.admin} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		listeners[flag], *addr = l, l.Addr().String()
	}
	cfg.Network.Listen = func(addr string) (net.Listener, error) { return listeners[addr], nil }
	ended := make(chan error)
	go func() { ended <- app.Run(t.Context(), cfg) }()
	t.Cleanup(func() {
		assert.NoError(t, <-ended)
		for _, entry := range logs.FilterMessage("started a server").All() {
			assert.False(t, exists(-int(entry.ContextMap()["pid"].(int64))), "%v is left", entry.ContextMap())
		}
	})
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *machine) write(name, text string) {
	require.NoError(m, os.WriteFile(m.path("new"), []byte(text), 0o600))
	require.NoError(m, os.Rename(m.path("new"), m.path(name)))
}

// setModels writes the model file, with SERVER for the server's command and DIR for the folder.
func (m *machine) setModels(text string) {
	self, err := os.Executable()
	require.NoError(m, err)
	m.write("models.yaml", strings.NewReplacer("SERVER", self+" server ${PORT}", "DIR", m.dir).Replace(text))
}

func (m *machine) await(what string, condition func() bool) {
	m.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(m, time.Now().Before(deadline), "still waiting for %s", what)
	}
}

// awaitModel returns a model's status once that meets a condition. One that is not listed has the zero value.
func (m *machine) awaitModel(name string, condition func(status.Model) bool) (found status.Model) {
	m.Helper()
	m.await(name, func() bool {
		var s status.Status
		resp := m.call(http.MethodGet, m.admin+"/api/v1/models", "localhost", "")
		defer resp.Body.Close()
		require.NoError(m, json.NewDecoder(resp.Body).Decode(&s))
		found = status.Model{}
		for _, entry := range s.Models {
			if entry.Name == name {
				found = entry
			}
		}
		return condition(found)
	})
	return found
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}

func (m *machine) call(method, url, host, body string) *http.Response {
	req, _ := http.NewRequest(method, "http://"+url, strings.NewReader(body))
	req.Host = host
	resp, err := client.Do(req)
	if !assert.NoError(m, err) {
		return &http.Response{Body: http.NoBody}
	}
	return resp
}

// post returns the status and the body of a call for a model.
func (m *machine) post(path, model string) (int, string) {
	resp := m.call(http.MethodPost, m.addr+path, "models.localhost", `{"model": "`+model+`"}`)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	assert.NoError(m, err)
	return resp.StatusCode, string(body)
}

const chat = "/v1/chat/completions"

func (m *machine) ask(model string) (a answer) {
	code, body := m.post(chat, model)
	assert.Equal(m, http.StatusOK, code, body)
	assert.NoError(m, json.Unmarshal([]byte(body), &a))
	assert.False(m, a.Asleep, "a parked server got work")
	if a.PID == 0 {
		a.PID = math.MaxInt32 // A signal to 0 would go to the tests themselves.
	}
	return a
}

// askAnother asks until another process answers. That a replica counts as ready is not
// enough: one that can be parked gets no request until it has said that it is awake.
func (m *machine) askAnother(model string, than answer) (a answer) {
	m.Helper()
	m.await("another replica's answer", func() bool {
		a = m.ask(model)
		return a.PID != than.PID
	})
	return a
}

// askLater returns once the request is held.
func (m *machine) askLater(model string) <-chan answer {
	answered := make(chan answer, 1)
	go func() { answered <- m.ask(model) }()
	m.awaitModel(model, func(s status.Model) bool { return s.Held > 0 })
	return answered
}

func (m *machine) beginStream(model string) (a answer, rest io.Reader) {
	url := m.addr + chat + "?until=" + m.path(model+".end")
	resp := m.call(http.MethodPost, url, "", `{"model": "`+model+`"}`)
	m.Cleanup(func() { _ = resp.Body.Close() })
	body := bufio.NewReader(resp.Body)
	line, _ := body.ReadBytes('\n')
	require.NoError(m, json.Unmarshal(line, &a))
	require.NotZero(m, a.PID, "%s", line)
	return a, body
}

// stream begins an answer. finish lets it end, and checks that it was not cut.
func (m *machine) stream(model string) (a answer, finish func()) {
	a, rest := m.beginStream(model)
	return a, func() {
		m.write(model+".end", "")
		_, err := io.ReadAll(rest)
		assert.NoError(m, err)
	}
}

// rouse runs a command against the admin port.
func (m *machine) rouse(args ...string) string {
	var out strings.Builder
	code := m.run(m.Context(), &out, args...)
	assert.Zero(m, code, out.String())
	return out.String()
}

func (m *machine) run(ctx context.Context, out io.Writer, args ...string) (code int) {
	return cli.Run(ctx, append([]string{"rouse", "--url", m.admin}, args...), nil, out, out)
}

// named picks the log's entries about one model's replicas.
func named(model string) func(observer.LoggedEntry) bool {
	return func(e observer.LoggedEntry) bool {
		return strings.HasPrefix(fmt.Sprint(e.ContextMap()["replica"]), model+"-")
	}
}

func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

func (m *machine) awaitExit(a answer) {
	m.Helper()
	m.await("the server's exit", func() bool { return !exists(a.PID) })
}
