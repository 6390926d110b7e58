package statusview

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/cli/terminal"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

func sample() *status.Status {
	ok := status.Condition{OK: true}
	return &status.Status{
		Models: []status.Model{
			{
				Namespace: "lab", Name: "llama", Model: "meta/llama", Pool: "main", State: status.Waking, Replicas: 1, MinReplicasOnWake: 1, MaxReplicas: 4, Held: 3,
				DesiredReplicas: new(1), RequestRate: new(0.1), Reason: "requests are held", UsualLoadSeconds: 95.2,
				Wait:   &status.Wait{Cause: wait.NoGPU, Message: "no GPU is free", Detail: "0/3 nodes are available", Seconds: 12.3},
				Health: &status.Health{Workload: status.Condition{Detail: "1 pod is Pending"}, Service: ok, Autoscaler: ok},
			},
			{
				Namespace: "shop", Name: "falcon", Model: "falcon", State: status.Asleep, MinReplicasOnWake: 1, MaxReplicas: 8,
				DesiredReplicas: new(0), RequestRate: new(0.0), Reason: "no request within idleTimeout", Warnings: []string{"slow"},
				Health: &status.Health{Workload: ok, Service: ok, Autoscaler: ok},
			},
		},
		Pools: []status.Pool{{Name: "main", GPUs: 2, GrantedGPUs: 0.5, Holders: []status.Holder{{Object: "lab/llama", GPUs: 0.5}}}},
	}
}

func show(t *testing.T, v View, s *status.Status, f Filter) string {
	t.Helper()
	var out strings.Builder
	v.Out.Writer, v.Fetch = &out, func(context.Context) (*status.Status, error) { return f.Apply(s) }
	require.NoError(t, v.Show(t.Context()))
	return out.String()
}

func TestTable(t *testing.T) {
	assert.Equal(t, `NAMESPACE  MODEL       OBJECT  STATE   READY  BOUNDS  REQ/S  IN-FLIGHT  HELD  POOL  HEALTH        WHY
lab        meta/llama  llama   waking  0/1    1-4     0.10   0          3     main  bad:workload  no GPU is free (12s so far)
shop       falcon      falcon  asleep  0/0    1-8     0.00   0          0     -     ok            no request within idleTimeout

POOL  GPUS   HOLDERS          WAITING
main  0.5/2  lab/llama (0.5)  -

warning: lab/llama: workload: 1 pod is Pending
warning: shop/falcon: slow
`, show(t, View{}, sample(), Filter{}))
	assert.NotContains(t, show(t, View{}, sample(), Filter{Namespace: "shop"}), "POOL")
}

func TestDetail(t *testing.T) {
	for _, name := range []string{"llama", "meta/llama", "lab/llama", "lab/meta/llama"} {
		assert.Equal(t, `Model:       meta/llama
Object:      lab/llama
State:       waking
Waiting:     no GPU is free (no_gpu)
Detail:      0/3 nodes are available
So far:      12s
Replicas:    0 ready of 1, 1 desired
Reason:      requests are held
Bounds:      1 to 4 while awake
Requests:    0.10 a second, 0 in flight, 3 held
Load time:   1m35s
Pool:        main
Workload:    1 pod is Pending
Service:     ok
Autoscaler:  ok

POOL  GPUS   HOLDERS          WAITING
main  0.5/2  lab/llama (0.5)  -
`, show(t, View{Detailed: true}, sample(), Filter{Name: name}), name)
	}
}

func TestAttentionIsListedInTheServersOrder(t *testing.T) {
	s := sample()
	s.Models[0].Attention = &status.Attention{Level: status.Critical, Message: "no GPU is free", Advice: "Add nodes", Rank: 2}
	s.Models[1].Attention = &status.Attention{Level: status.Warning, Message: "it is slow", Advice: "Add replicas", Rank: 1}
	const want = "NEEDS ATTENTION\nshop/falcon: it is slow\n  Add replicas\nlab/llama: no GPU is free\n  Add nodes\n"
	assert.True(t, strings.HasSuffix(show(t, View{}, s, Filter{}), want))
	assert.Regexp(t, `Attention: +it is slow\nWhat to do: +Add replicas`, show(t, View{Detailed: true}, s, Filter{Name: "falcon"}))
}

func TestStoppingPodsAndAStoppingProcessAreShown(t *testing.T) {
	s := sample()
	s.NotReady, s.Pools[0].Stopping = "shutting down", []status.Holder{{Object: "lab/old", GPUs: 1}}
	assert.Regexp(t, `(?s)^warning: .*: shutting down\n.*lab/old \(1, stopping\)`, show(t, View{}, s, Filter{}))
}

func TestParkedModelsAreShownApartFromHolders(t *testing.T) {
	s := sample()
	s.Models[1].State, s.Models[1].UsualUnparkSeconds = status.Parked, 0.82
	s.Pools[0].MaxParked, s.Pools[0].Parked = 4, []status.Holder{{Object: "shop/falcon", GPUs: 0.1}, {Object: "shop/qwen"}}
	s.Pools = append(s.Pools, status.Pool{Name: "spare", GPUs: 1})
	assert.Contains(t, show(t, View{}, s, Filter{}), `
POOL   GPUS   HOLDERS          WAITING  PARKED
main   0.5/2  lab/llama (0.5)  -        2/4: shop/falcon (0.1), shop/qwen
spare  0/1    -                -        -
`)
	assert.Regexp(t, `(?s)State: +parked\n.*Unpark time: +800ms\n`, show(t, View{Detailed: true}, s, Filter{Name: "falcon"}))
}

func TestAnyNameOfAClientFindsAModel(t *testing.T) {
	s := sample()
	s.Models[1].Aliases, s.Models[1].Hosts = []string{"gpt-4o"}, []string{"chat.example.com"}
	for _, name := range []string{"gpt-4o", "shop/gpt-4o", "falcon:latest", "chat.example.com"} {
		assert.Regexp(t, `^Model: +falcon\n`, show(t, View{Detailed: true}, s, Filter{Name: name}), name)
	}
}

func TestAMissNamesWhatIsNear(t *testing.T) {
	for f, want := range map[Filter]string{
		{Name: "Falcon"}:                   `did you mean "falcon"?`,
		{Name: "shp/falcon"}:               `did you mean "shop/falcon"`,
		{Namespace: "lab", Name: "falcon"}: `in the namespace lab; did you mean "shop/falcon"?`,
		{Name: "qwen"}:                     "rouse check",
	} {
		_, err := f.Apply(sample())
		assert.ErrorContains(t, err, want)
	}
}

func TestTextFromTheClusterStaysText(t *testing.T) {
	const hostile = "\x1b]0;x\a\r\u009b2J\u202e\x7f\U000e0001"
	s := sample()
	m := &s.Models[0]
	s.Warnings, m.Model, m.Wait.Message, m.Wait.Detail, m.State, s.Pools[0].Waiting = []string{hostile}, hostile, hostile, hostile, hostile, []string{hostile}
	for _, v := range []View{{}, {Detailed: true}, {JSON: true}} {
		out := show(t, v, s, Filter{})
		assert.Equal(t, -1, strings.IndexFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), "%q", out)
	}
	var read status.Status
	require.NoError(t, json.Unmarshal([]byte(show(t, View{JSON: true}, s, Filter{})), &read))
	assert.Equal(t, s, &read)
}

func TestWatchOutlastsAFailureAndPrintsOnlyNews(t *testing.T) {
	watch := func(v View) (stdout, stderr string) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var out, errs strings.Builder
			held := []int{1, 1, 2, -1, -1, 2, 2}
			v.Out.Writer, v.Err.Writer = &out, &errs
			v.Fetch = func(context.Context) (*status.Status, error) {
				if len(held) == 0 {
					cancel()
					return nil, ctx.Err()
				}
				s := sample()
				if s.Models[0].Held, held = held[0], held[1:]; s.Models[0].Held < 0 {
					return nil, errors.New("gone")
				}
				return s, nil
			}
			require.NoError(t, v.Watch(ctx))
			stdout, stderr = out.String(), errs.String()
		})
		return stdout, stderr
	}
	stdout, stderr := watch(View{JSON: true})
	assert.Equal(t, 3, strings.Count(stdout, "\n"))
	assert.Regexp(t, `^No news since \S+: gone\n$`, stderr)

	stdout, _ = watch(View{})
	assert.Equal(t, 3, strings.Count(stdout, "NAMESPACE"))
	assert.NotContains(t, stdout, "\x1b")

	stdout, stderr = watch(View{Out: terminal.Output{Size: func() (int, int) { return 80, 24 }}})
	assert.Equal(t, 7, strings.Count(stdout, "\x1b[H"))
	assert.Equal(t, 2, strings.Count(stdout, "No news since"))
	assert.Empty(t, stderr)
}
