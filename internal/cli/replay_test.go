package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// twoWakes has a request that wakes the model, one that finds it up, and one after it has slept.
const twoWakes = "time,duration\n0,1\n40,1\n3600,1\n"

func runReplay(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var out strings.Builder
	cmd := replayCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetIn(stdin)
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

func replayText(t *testing.T, log string, flags ...string) string {
	t.Helper()
	out, err := runReplay(t.Context(), strings.NewReader(log), append(flags, "-")...)
	require.NoError(t, err)
	return out
}

func TestReplayTable(t *testing.T) {
	assert.Equal(t, `3 requests to 1 model over 1h, with a load time of 30s.

Format    CSV
Time      "time" in seconds (as --column says)
Duration  "duration" in seconds (assumed)
Models    no column, so all requests go to one model
Settings  maxConcurrency=4, maxReplicas=8, gpus=1, window=30s, idleTimeout=30s, holdTimeout=4m30s, maxHeld=9
Timers    polling-interval=30s, cooldown-period=5m, hpa-stabilization=5m, hpa-sync=15s
Cluster   load-time=30s, gpus=unlimited, direct-scale=true, direct-scale-down=true

MODEL      REQUESTS  GPU-HOURS  WAKES  WAITED   MEAN    P50    P95    P99    MAX  FAILED
(unnamed)         3       0.11      2   66.7%  20.0s  30.0s  30.0s  30.0s  30.0s       0
`, replayText(t, twoWakes, "--load-time=30s", "--column=time=time:s", "--set=maxConcurrency=4", "--set=maxHeld=9"))
}

func TestEveryOutputHasTheReadingAndTheWarnings(t *testing.T) {
	const log = "time,model,latency,output_tokens\n2025-05-01 00:00,tiny,2100,60\n"
	for _, flags := range [][]string{{"--set=holdTimeout=7m"}, {"--sweep=holdTimeout=7m,8m"}} {
		path := filepath.Join(t.TempDir(), "replay.html")
		text := replayText(t, log, append(flags, "--html", path)...)
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, out := range []string{text, string(page), replayText(t, log, append(flags, "--json")...)} {
			for _, want := range []string{"CSV", "assumed", "tiny", "7m", "cooldown-period", "--column duration=latency:ms", "unlimited load"} {
				assert.Contains(t, out, want, flags)
			}
		}
	}
}

func TestDoubtsAreAlsoPrintedBesideJSON(t *testing.T) {
	var stderr strings.Builder
	cmd := replayCommand()
	cmd.SetIn(strings.NewReader("time,latency\n0,850\n"))
	cmd.SetOut(io.Discard)
	cmd.SetErr(&stderr)
	cmd.SetArgs([]string{"-", "--json"})
	require.NoError(t, cmd.ExecuteContext(t.Context()))
	assert.Contains(t, stderr.String(), "--column duration=latency:ms")
}

func TestSettingsThatDifferByModel(t *testing.T) {
	config := filepath.Join(t.TempDir(), "models.yaml")
	require.NoError(t, os.WriteFile(config, []byte("models: [{model: a, maxConcurrency: 8}, {model: b}]"), 0o600))
	out := replayText(t, "time,model,duration\n0,a,1\n", "--config", config)
	assert.Contains(t, out, "maxConcurrency=8|unlimited")
	assert.Contains(t, out, "Each pod of b takes unlimited load")
}

func TestModelWithAnIdleCountOfZeroSleeps(t *testing.T) {
	config := filepath.Join(t.TempDir(), "object.yaml")
	const object = "{kind: ScaledObject, metadata: {name: m}, spec: {idleReplicaCount: 0, minReplicaCount: 3, triggers: [{type: external-push}]}}"
	require.NoError(t, os.WriteFile(config, []byte(object), 0o600))
	out := replayText(t, twoWakes, "--json", "--config", config)
	assert.Equal(t, `[2,["3"],["0"]]`, gjson.Get(out, "[total.wakes,settings.models.minReplicaCount,settings.models.idleReplicaCount]|@ugly").Raw)
}

func TestReplayJSON(t *testing.T) {
	example := []string{"--json", "--load-time=30", "--config=../../deploy/examples/vllm.yaml", "--cooldown-period=2h"}
	out := replayText(t, twoWakes, example...)
	assert.EqualValues(t, 2, gjson.Get(out, "total.wakes").Int(), "it sleeps at its idleTimeout")

	out = replayText(t, twoWakes, append(example, "--direct-scale-down=false")...)
	assert.Equal(t, "[3,1,1,30,1]", gjson.Get(out, "total.[requests,wakes,waited,waitSeconds.max,gpuHours]").Raw)

	out = replayText(t, twoWakes, "--json", "--load-time=1", "--sweep=idleTimeout=2h,1m")
	assert.Equal(t, `["1m",[1,2]]`, gjson.Get(out, "[best,choices.#.total.wakes]").Raw)
}

func TestReplayOfParking(t *testing.T) {
	replay := func(flags ...string) string {
		return replayText(t, "time,model,duration\n0,a,1\n200,b,1\n400,a,1\n600,a,1\n", append(flags, "--load-time=1", "--set=maxReplicas=1")...)
	}
	out := replay("--json", "--pool=main=1", "--set=park=vllm", "--park-time=0", "--unpark-time=7")
	assert.Equal(t, "[2,1,7]", gjson.Get(out, "total.[wakes,unparks,waitSeconds.max]").Raw)
	out = replay("--json", "--pool=main=1", "--set=park=vllm", "--sweep=parkedGPUs=0,0.5")
	assert.Equal(t, "[2,3]", gjson.Get(out, "choices.#.total.wakes").Raw)
	assert.Contains(t, replay("--pool=main=1", "--set=park=vllm"), "UNPARKS")

	const tooShort = "so the waits are too short"
	assert.Contains(t, replay("--pool=main=2", "--set=park=vllm"), tooShort)
	assert.Contains(t, replay("--pool=main=1", "--set=park=ollama"), tooShort)
	assert.NotContains(t, replay("--pool=main=2:maxParked=0", "--set=park=vllm"), tooShort)
	assert.NotContains(t, replay("--pool=main=1", "--set=park=ollama", "--unpark-time=20"), tooShort)
}

func TestSweepWarnsOfWhatItCannotJudge(t *testing.T) {
	const accept = "--accept-wait=1m"
	assert.Contains(t, replayText(t, twoWakes, accept, "--sweep=capacityRPS=1,2"), "fewer replicas look free")
	assert.Contains(t, replayText(t, twoWakes, accept, "--sweep=maxConcurrency=1,2"), "a higher value looks free")
	assert.NotContains(t, replayText(t, twoWakes, accept, "--sweep=capacityRPS=1,2", "--set=maxConcurrency=4"), "free")
}

func TestLogsNamespacePicksTheModel(t *testing.T) {
	config := filepath.Join(t.TempDir(), "models.yaml")
	require.NoError(t, os.WriteFile(config, []byte("models: [{model: m, namespace: dev}, {model: m, namespace: prod}]"), 0o600))
	for logged, want := range map[string]string{"prod": "prod", "elsewhere": "dev"} {
		out := replayText(t, "time,namespace,model,duration\n0,"+logged+",m,1\n", "--json", "--config", config)
		assert.Equal(t, want, gjson.Get(out, "models.#(requests==1).namespace").Str)
	}
}

func TestNamesFromALogStayText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "replay.html")
	const log = "time,model,duration\n0,<script>a,1\n9,b\x1b[2J,1\n"
	assert.Contains(t, replayText(t, log), `"b\x1b[2J"`)

	replayText(t, log, "--html", path, "--sweep=window=10,20")
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(page), "<td>&lt;script&gt;a</td>")
	assert.Equal(t, 4, strings.Count(string(page), `width="800"`))
	assert.Equal(t, 4, strings.Count(string(page), `width="328"`))
}

func TestReplayMistakes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.csv")
	require.NoError(t, os.WriteFile(path, []byte("time,duration\nnoon,1\n"), 0o600))
	for want, flags := range map[string][]string{
		"log.csv: line 2":          nil,
		"would overwrite":          {"--html", path},
		"name of a file":           {"--html=-"},
		"--html: stat":             {"--html", filepath.Join(t.TempDir(), "absent", "page.html")},
		"use --cooldown-period":    {"--set=cooldownPeriod=30"},
		"without --sweep":          {"--accept-wait=1s"},
		"sweeps one key":           {"--sweep=window=1,2", "--sweep=maxHeld=1,2"},
		"did you mean idleTimeout": {"--set=idletimeout=1m"},
		"such as 0.2ms,30ms":       {"--token-time=30"},
		"no model has park":        {"--park-time=1"},
		"the cluster has 0.5":      {"--gpus=0.5"},
	} {
		_, err := runReplay(t.Context(), nil, append(flags, path)...)
		assert.ErrorContains(t, err, want)
	}
}

func TestInterruptEndsAReadThatBlocks(t *testing.T) {
	stdin, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := runReplay(ctx, stdin, "-")
	assert.ErrorIs(t, err, context.Canceled)
}

func TestReplayWithAnEngineLearnsItsCapacity(t *testing.T) {
	var log strings.Builder
	log.WriteString("time,input_tokens,output_tokens\n")
	for i := range 6000 {
		fmt.Fprintf(&log, "%d.%d,100,20\n", i/10, i%10)
	}
	engine := "--engine=step=50ms,slots=4"
	out := replayText(t, log.String(), engine, "--load-time=5s", "--column=time=time:s")
	assert.Regexp(t, `Learned +\(unnamed\) takes (3\.[5-9]\d*|4[\d.]*) req/s, 4 at once`, out)
	assert.Regexp(t, `TTFT +TPOT\n.* 0\.\ds +5\dms\n$`, out)
	assert.Contains(t, replayText(t, log.String(), engine, "--set=targetTPOT=5ms"), "cannot be met")

	for want, flag := range map[string]string{
		"--engine needs each request's tokens": engine,
		"no effect without --engine":           "--set=targetTTFT=2s",
	} {
		_, err := runReplay(t.Context(), strings.NewReader(twoWakes), flag, "-")
		assert.ErrorContains(t, err, want)
	}
}
