//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/test/rig"
)

// tick is the time between two checks of a condition.
const tick = 250 * time.Millisecond

// pushOnly is a ScaledObject that KEDA never polls again, so that only a push wakes it.
var pushOnly = rig.Fields{"pollingInterval": 3600}

// A fixture is an install whose errors end the test.
type fixture struct {
	*rig.Install
	t *testing.T
}

// inBothShapes runs a test once for each shape, in parallel with others.
func inBothShapes(t *testing.T, test func(*testing.T, rig.Shape)) {
	t.Parallel()
	for _, shape := range rig.Shapes {
		t.Run(shape.String(), func(t *testing.T) {
			t.Parallel()
			test(t, shape)
		})
	}
}

var (
	namespaces atomic.Int64
	notInLabel = regexp.MustCompile(`[^a-z0-9]+`)
)

// newNamespace returns an unused name that tells whose it is in KEDA's log.
func newNamespace(t *testing.T) string {
	name := notInLabel.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return fmt.Sprintf("%.50s-%d", name, namespaces.Add(1))
}

// install gives the test a Rouse of its own, with models deployed.
func install(t *testing.T, cfg rig.Config, models ...rig.Model) fixture {
	t.Helper()
	if cfg.Namespace == "" {
		cfg.Namespace = newNamespace(t)
	}
	f := installExactly(t, cfg)
	require.NoError(t, f.Deploy(t.Context(), models...))
	return f
}

func installExactly(t *testing.T, cfg rig.Config) fixture {
	t.Helper()
	in, err := shared.Install(t.Context(), cfg)
	require.NoError(t, err)
	return adopt(t, in)
}

// adopt makes an install end with the test.
func adopt(t *testing.T, in *rig.Install) fixture {
	f := fixture{in, t}
	t.Cleanup(func() {
		assert.NoError(t, in.Close())
		if t.Failed() {
			f.dumpLogs()
		}
	})
	return f
}

func (f fixture) dumpLogs() {
	for _, p := range f.Processes() {
		f.t.Logf("%s:\n%s", p.Name, lastLines(p.Log(), ""))
	}
	f.t.Logf("KEDA:\n%s", f.kedaLog())
}

// kedaLog returns the last that KEDA's operator has said about the namespace.
func (f fixture) kedaLog() string {
	log, err := os.ReadFile(filepath.Join(shared.Dir(), "keda-operator.log"))
	assert.NoError(f.t, err)
	return lastLines(string(log), `"`+f.Namespace+`"`)
}

func lastLines(log, containing string) string {
	var lines []string
	for line := range strings.Lines(log) {
		if strings.Contains(line, containing) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-30):], "")
}

func (f fixture) kubectl(args ...string) string {
	f.t.Helper()
	out, err := f.Kubectl(f.t.Context(), "", args...)
	require.NoError(f.t, err)
	return out
}

func (f fixture) apply(yaml string) {
	f.t.Helper()
	_, err := f.Kubectl(f.t.Context(), yaml, "apply", "--filename=-")
	require.NoError(f.t, err)
}

// chat requires a whole answer from a model.
func (f fixture) chat(model string) rig.Call {
	f.t.Helper()
	call := f.Chat(f.t.Context(), rig.Request{Model: model})
	require.NoError(f.t, call.Err)
	return call
}

// begin sends a request in the background.
func (f fixture) begin(ctx context.Context, req rig.Request) <-chan rig.Call {
	ended := make(chan rig.Call, 1)
	go func() { ended <- f.Chat(ctx, req) }()
	return ended
}

func (f fixture) load(model string, rps float64) (stop func() rig.Calls) {
	return f.Load(f.t.Context(), rig.Request{Model: model}, rps)
}

func (f fixture) watch(model string) *rig.History {
	f.t.Helper()
	history, err := f.Watch(f.t.Context(), model)
	require.NoError(f.t, err)
	return history
}

// reach requires a model to come to a size, and returns when it did.
func (f fixture) reach(history *rig.History, replicas int) time.Time {
	f.t.Helper()
	at, err := history.Await(replicas)
	require.NoError(f.t, err)
	return at
}

// eventually requires that check comes to pass.
func (f fixture) eventually(check func(c *assert.CollectT)) {
	f.t.Helper()
	require.EventuallyWithT(f.t, check, rig.Patience, tick)
}

// metrics returns a process's series about a model, or with "" about itself.
func (f fixture) metrics(t require.TestingT, p *rig.Process, model string) map[string]float64 {
	metrics, err := p.Metrics(f.t.Context(), model)
	require.NoError(t, err)
	return metrics
}

// awaitMetric requires a series to come to a value in each of some processes.
func (f fixture) awaitMetric(processes []*rig.Process, model, name string, want float64) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		for _, p := range processes {
			metrics := f.metrics(c, p, model)
			require.Contains(c, metrics, name, p.Name)
			assert.Equal(c, want, metrics[name], "%s in %s", name, p.Name)
		}
	})
}

// awaitEvent requires an event that KEDA has put on a ScaledObject, and that matches a pattern.
func (f fixture) awaitEvent(name, pattern string) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		messages, err := f.Kubectl(f.t.Context(), "", "get", "events", `--output=jsonpath={range .items[*]}{.message}{"\n"}{end}`,
			"--field-selector=source!=rouse,involvedObject.kind=ScaledObject,involvedObject.name="+name)
		require.NoError(c, err)
		assert.Regexp(c, pattern, messages)
	})
}

// letKEDAAct leaves KEDA and the HPA several rounds in which to act on a wrong answer.
func letKEDAAct() { time.Sleep((rig.Cooldown + 3) * time.Second) }
