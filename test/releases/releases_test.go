// Package releases checks that what users stored with a release still opens
// whole. Each folder of testdata is named for a release's commit, and has files
// as that release read or wrote them. They must never be edited.
//
// The tests that run the latest release's binaries are in test/e2e, and the one
// that renders its chart values is in test/deploy. Those of the annotations are
// in internal/kube.
package releases

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/autoscale/lifecycle"
	"github.com/rouse-scaler/rouse/internal/catalog/file"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/accesslog"
	"github.com/rouse-scaler/rouse/internal/proxy/apikey"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
)

const (
	first  = "testdata/1e5a134"
	second = "testdata/f50adf9"
)

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return data
}

func TestModelFile(t *testing.T) {
	content, err := file.Parse(read(t, first, "models.yaml"), model.StandardDefaults)
	require.NoError(t, err)
	assert.Equal(t, model.Pools{{Name: "main", GPUs: 2000, MaxParked: 4}, {Name: "research", GPUs: 4500, Namespaces: []string{"lab"}, MaxParked: 4}}, content.Pools)
	var refs []string
	for _, spec := range content.Entries {
		refs = append(refs, spec.Ref.String())
	}
	require.Equal(t, []string{"default/llama", "default/small-l4", "default/small-h100", "lab/deepseek", "lab/prefill", "default/wiki"}, refs)

	pods := content.Entries[0].Status.Pods
	require.Len(t, pods, 2)
	assert.Equal(t, "127.0.0.1:8002", pods[1].Addr)

	type values = []any
	s := content.Entries[0].Settings
	assert.Equal(t, values{"meta/llama:8b", []string{"llama-sql", "llama-chat"}, "llama", "/ready"}, values{s.Model, s.Aliases, s.ServedName, s.ReadinessPath})
	assert.Equal(t, values{20 * time.Second, 2.5, 2, 3, 50, 16}, values{s.Window, s.CapacityRPS, s.MinReplicasOnWake, s.MaxReplicas, s.MaxHeld, s.MaxConcurrency})
	assert.Equal(t, values{5 * time.Minute, 10 * time.Minute, 90 * time.Second, time.Duration(0)}, values{s.IdleTimeout, s.WakeTimeout, s.HoldTimeout, s.HeartbeatAfter})
	assert.Equal(t, values{"small", 2 * time.Second}, values{s.FallbackModel, s.FallbackAfter})
	s = content.Entries[1].Settings
	assert.Equal(t, values{1.0, "main", model.OneGPU / 2, -1, 45 * time.Second, 2 * time.Minute}, values{s.Cost, s.Pool, s.GPUs, s.Priority, s.MinStay, s.MaxWait})
	s = content.Entries[3].Settings
	assert.Equal(t, values{"vllm:num_requests_waiting", 0.5}, values{s.PodMetric, s.PodMetricTarget})
	s = content.Entries[4].Settings
	assert.Equal(t, values{"deepseek", 0.5, 2.0}, values{s.Follows, s.MinRatio, s.MaxRatio})
	s = content.Entries[5].Settings
	assert.Equal(t, values{[]string{"*.wiki.example.com", "wiki.example.com"}, "/pages", true, true}, values{s.Hosts, s.PathPrefix, s.StripPrefix, s.Plain})
}

func TestModelFileWithCommands(t *testing.T) {
	content, err := file.Parse(read(t, second, "models.yaml"), model.StandardDefaults.ForServe())
	require.NoError(t, err)
	assert.Equal(t, model.Pools{
		{Name: "cards", GPUs: 2000, MaxParked: 7, Devices: []string{"0", "GPU-5a1c"}},
		{Name: "research", GPUs: 4000, Namespaces: []string{"lab"}},
	}, content.Pools)
	require.Len(t, content.Entries, 3)
	qwen, ollama, vllm := content.Entries[0], content.Entries[1], content.Entries[2]

	assert.Equal(t, []string{
		"llama-server", "-m", "my models/qwen.gguf", "--port", "${PORT}",
		"--chat-template-kwargs", `{"think": false}`, "--prefix", "$HOME *",
	}, qwen.Command.Args)
	assert.Equal(t, []string{"gpt-4o"}, qwen.Settings.RenamedAliases)
	assert.Equal(t, 8192, qwen.Settings.ContextLength)
	assert.True(t, qwen.Settings.PrefixAffinity)

	assert.Equal(t, []string{"ollama", "serve"}, ollama.Command.Args)
	assert.Equal(t, map[string]string{"OLLAMA_HOST": "127.0.0.1:${PORT}", "OLLAMA_NO_CLOUD": "1"}, ollama.Command.Env)
	assert.Equal(t, model.ParkOllama, ollama.Settings.Park)
	assert.Equal(t, model.OneGPU/2, ollama.Settings.GPUs)
	assert.Equal(t, model.OneGPU/10, ollama.Settings.ParkedGPUs)

	assert.Equal(t, model.ParkVLLM, vllm.Settings.Park)
}

func TestKeyFileWithTenants(t *testing.T) {
	var tenants model.Tenants
	ring := apikey.Ring{Path: filepath.Join(second, "keys.txt"), OnLoad: func(t model.Tenants) { tenants = t }}
	require.NoError(t, ring.Load())
	assert.Equal(t, model.Tenants{"chat": {Weight: 2.5}, "batch@night": {MaxConcurrency: 4}, "default": {}}, tenants)
	for key, want := range map[string]apikey.Grant{
		"sk-chat-1": {Tenant: "chat"},
		"sk-chat-2": {Tenant: "chat", Namespaces: []string{"lab"}},
		"sk-night=": {Tenant: "batch@night", Namespaces: []string{"lab", "default"}},
		"sk-anyone": {Tenant: "default"},
	} {
		got, ok := ring.Check(http.Header{"X-Api-Key": {key}})
		assert.True(t, ok, key)
		assert.Equal(t, want, got, key)
	}
}

func TestKeyFile(t *testing.T) {
	ring := apikey.Ring{Path: filepath.Join(first, "keys.txt")}
	require.NoError(t, ring.Load())
	for key, want := range map[string][]string{"sk-everywhere": nil, "sk-lab=": {"lab"}, "sk-both#1": {"lab", "default"}} {
		got, ok := ring.Check(http.Header{"X-Api-Key": {key}})
		assert.True(t, ok, key)
		assert.Equal(t, apikey.Grant{Namespaces: want, Tenant: "default"}, got, key)
	}
	_, ok := ring.Check(http.Header{"X-Api-Key": {"sk-both"}})
	assert.False(t, ok)
}

func TestAccessLogIsRead(t *testing.T) {
	log, err := trace.Read(bytes.NewReader(read(t, first, "access.log")), trace.Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"deepseek", "meta/llama:8b"}, log.Models)
	assert.Equal(t, []string{"lab", "default"}, log.Namespaces)
	assert.Equal(t, "2026-12-25T17:17:16.405Z", log.Start.Format("2006-01-02T15:04:05.000Z07:00"))
	require.Len(t, log.Requests, 4)
	assert.InDelta(t, 1.3156, log.Requests[1].At.Seconds(), 1e-4)
	assert.InDelta(t, 0.801142, log.Requests[1].Duration.Seconds(), 1e-6)
	assert.Equal(t, "deepseek", log.Models[log.Requests[2].Model])
}

func TestAccessLogWithTokensIsRead(t *testing.T) {
	log, err := trace.Read(bytes.NewReader(read(t, second, "access.log")), trace.Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"deepseek", "qwen"}, log.Models)
	assert.Equal(t, []string{"lab", "default"}, log.Namespaces)
	assert.Len(t, log.Requests, 3)
}

func TestAccessLogKeepsItsFields(t *testing.T) {
	for _, release := range []string{first, second} {
		for line := range bytes.Lines(read(t, release, "access.log")) {
			released := gjson.ParseBytes(line)
			written := gjson.ParseBytes(accessLogOf(t, entryOf(released)))
			assert.Subset(t, written.Value(), released.Value())
		}
	}
}

func entryOf(line gjson.Result) accesslog.Entry {
	seconds := func(field string) time.Duration {
		return time.Duration(math.Round(line.Get(field).Float() * float64(time.Second)))
	}
	e := accesslog.Entry{
		Arrived: line.Get("time").Time(),
		Model:   model.Key{Namespace: line.Get("namespace").Str, Name: line.Get("model").Str},
		Tenant:  line.Get("tenant").Str,
		Status:  int(line.Get("status").Int()),
		Held:    seconds("held"),
		OnPod:   seconds("duration"),
	}
	e.Usage.Found = line.Get("input_tokens").Exists()
	e.Usage.Input = line.Get("input_tokens").Uint()
	e.Usage.Output = line.Get("output_tokens").Uint()
	e.Usage.Cached = line.Get("cached_tokens").Uint()
	return e
}

func TestTokensInTheAccessLogDoNotChangeItsReplay(t *testing.T) {
	var without, with []accesslog.Entry
	for i := range 200 {
		e := accesslog.Entry{Arrived: time.Unix(1.8e9+int64(i), 0), Model: model.Key{Namespace: "default", Name: "m"}, Status: http.StatusOK, OnPod: 30 * time.Millisecond}
		without = append(without, e)
		e.Tenant, e.Usage.Found, e.Usage.Tokens = "team", i%2 == 0, model.Tokens{Input: 90_000, Output: 4000, Cached: 80_000}
		with = append(with, e)
	}
	want, err := trace.Read(bytes.NewReader(accessLogOf(t, without...)), trace.Options{})
	require.NoError(t, err)
	got, err := trace.Read(bytes.NewReader(accessLogOf(t, with...)), trace.Options{})
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func accessLogOf(t *testing.T, entries ...accesslog.Entry) []byte {
	log := accesslog.New()
	for _, e := range entries {
		log.Add(e)
	}
	var written bytes.Buffer
	ended, end := context.WithCancel(t.Context())
	end()
	log.Run(ended, &written, zap.NewNop())
	return written.Bytes()
}

// readDecision also checks that nothing is lost in writing it again. During an
// upgrade, old and new scalers read each other's decisions.
func readDecision(t *testing.T, release string) decision.Record {
	stored := read(t, release, "pools.json")
	var record decision.Record
	require.NoError(t, json.Unmarshal(stored, &record))
	again, err := json.Marshal(record)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(again))
	return record
}

func TestPoolDecisionWithParking(t *testing.T) {
	record := readDecision(t, second)
	assert.Equal(t, 800*time.Millisecond, record.Entries["default/parked"].UnparkTime)
	for name, want := range map[string]lifecycle.State{
		"loading":   {Phase: lifecycle.Loading},
		"resident":  {Phase: lifecycle.Serving},
		"draining":  {Phase: lifecycle.Draining, Cause: lifecycle.Evicted},
		"evicted":   {Phase: lifecycle.Stopping, Cause: lifecycle.Evicted},
		"promised":  {Phase: lifecycle.Queued},
		"parking":   {Phase: lifecycle.Parking, Cause: lifecycle.Unwanted},
		"parked":    {Phase: lifecycle.Parked, Cause: lifecycle.Unwanted},
		"unparking": {Phase: lifecycle.Unparking},
		"unparked":  {Phase: lifecycle.Loading, Cause: lifecycle.Unparked},
		"dropped":   {Phase: lifecycle.Stopping, Cause: lifecycle.Dropped},
		"abandoned": {Phase: lifecycle.Stopping, Cause: lifecycle.ParkFailed},
	} {
		got := record.Entries["default/"+name]
		assert.Equal(t, want, lifecycle.State{Phase: got.Phase, Cause: got.Cause}, name)
	}
	assert.Equal(t, lifecycle.BackOff, record.Entries["lab/failed"].Phase)
}

func TestPoolDecision(t *testing.T) {
	record := readDecision(t, first)
	resident := record.Entries["default/resident"]
	assert.Equal(t, map[string]int{"resident": 2, "prefill": 1}, resident.Replicas)
	assert.Equal(t, 42*time.Second, resident.LoadTime)
	assert.Equal(t, lifecycle.Draining, record.Entries["default/draining"].Phase)
	assert.Equal(t, 1, record.Entries["lab/waiting"].Position)
}

func TestChartValuesAreStillKnown(t *testing.T) {
	type schema struct{ Properties map[string]schema }
	var check func(path string, s schema, values gjson.Result)
	check = func(path string, s schema, values gjson.Result) {
		for key, value := range values.Map() {
			if child, ok := s.Properties[key]; assert.True(t, ok, "the chart refuses %s%s", path, key) && child.Properties != nil {
				check(path+key+".", child, value)
			}
		}
	}
	var s schema
	require.NoError(t, json.Unmarshal(read(t, "../../deploy/chart/values.schema.json"), &s))
	for _, release := range []string{first, second} {
		values, err := yaml.YAMLToJSON(read(t, release, "values.yaml"))
		require.NoError(t, err)
		require.Contains(t, string(values), "drainTimeoutSeconds")
		check("", s, gjson.ParseBytes(values))
	}
}
