//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/test/rig"
)

// A provocation is a model that is made to wait for one cause.
type provocation struct {
	model  rig.Model
	cause  wait.Cause
	fault  string   // For the stand-in kubelet.
	edit   []string // Arguments of kubectl.
	detail string   // What only the admin port may say.
	early  bool     // Its requests fail without being held.
}

func TestEachKindOfWaitIsNamed(t *testing.T) {
	t.Parallel()
	cases := []provocation{
		{model: rig.Model{Name: "loads", LoadTime: time.Hour}, cause: wait.Loading},
		{model: rig.Model{Name: "pulls"}, fault: "slow-pull", cause: wait.PullingImage, detail: "pulling fake"},
		{model: rig.Model{Name: "typo"}, fault: "bad-image", cause: wait.ImagePullFailed, detail: `image "fake"`, early: true},
		{model: rig.Model{Name: "crashes"}, fault: "crash", cause: wait.CrashLoop, detail: "exit code 1", early: true},
		{model: rig.Model{Name: "greedy"}, fault: "out-of-memory", cause: wait.OutOfMemory, detail: "OOMKilled", early: true},
		{model: rig.Model{Name: "picky"}, fault: "no-node", cause: wait.Unschedulable, detail: "taint"},
		{model: rig.Model{Name: "big", GPUs: 1}, cause: wait.NoGPU, detail: "Insufficient nvidia.com/gpu"},
		{
			model: rig.Model{Name: "refused"}, cause: wait.PodRefused, detail: `serviceaccount "nobody"`,
			edit: []string{"patch", "deployment/refused", `--patch={"spec":{"template":{"spec":{"serviceAccountName":"nobody"}}}}`},
		},
		{
			model: rig.Model{Name: "deaf"}, cause: wait.Unreachable, detail: "NetworkPolicy",
			edit: []string{"patch", "service/deaf", `--patch={"spec":{"ports":[{"port":80,"targetPort":9}]}}`},
		},
		{
			model: rig.Model{Name: "held-back"}, cause: wait.Paused, early: true,
			edit: []string{"annotate", "scaledobject/held-back", "autoscaling.keda.sh/paused-replicas=0"},
		},
		{model: rig.Model{Name: "second", Settings: rig.Fields{"pool": "one"}}, cause: wait.Pool},
		{model: rig.Model{Name: "unheard", Settings: rig.Fields{"scalerAddress": "127.0.0.1:9"}}, cause: wait.KEDANotReacting, detail: "KEDA"},
	}
	config := small("--window=10m", "--pool=one=1")
	config.ReadOnly = true // Otherwise no model waits for KEDA.
	f := install(t, config, rig.Model{Name: "first", Settings: rig.Fields{"pool": "one", "minStay": "1h"}})
	shared.LimitGPUs(f.Namespace, nil, 0)
	f.chat("first")
	for _, c := range cases {
		f.provoke(c)
	}

	for _, c := range cases {
		f.eventually(func(t *assert.CollectT) {
			got := f.send(t, http.MethodPost, "", "/v1/chat/completions", fmt.Sprintf(`{"model":%q}`, c.model.Name))
			var answer struct{ Error struct{ Code, Cause string } }
			require.NoError(t, json.Unmarshal([]byte(got.body), &answer), got.body)
			require.EqualValues(t, c.cause, answer.Error.Cause, got.body)
			assert.Equal(t, http.StatusServiceUnavailable, got.status)
			assert.Equal(t, c.early, answer.Error.Code == "model_unavailable", got.body)
			assert.Equal(t, fmt.Sprint(wait.Wait{Cause: c.cause}.RetryAfter().Seconds()), got.header.Get("Retry-After"))

			card := f.send(t, http.MethodGet, "", "/v1/models/"+c.model.Name, "").body
			assert.Contains(t, card, fmt.Sprintf(`"cause":%q`, c.cause))
			assert.NotContains(t, got.body+card, "pod "+c.model.Name+"-", "a client is told no detail")
			for _, p := range f.Processes() {
				m, err := p.Model(f.t.Context(), c.model.Name)
				require.NoError(t, err)
				require.NotNil(t, m.Wait, "%s has %+v", p.Name, m)
				assert.Equal(t, c.cause, m.Wait.Cause, p.Name)
				assert.Contains(t, m.Wait.Detail, c.detail, p.Name)
			}
		})
	}

	t.Log("a model that is mended serves again")
	f.setFault("typo", "null")
	f.awaitState(status.Ready, "typo")
	f.chat("typo")
}

// provoke deploys a model that will wait once it is asked for.
func (f fixture) provoke(c provocation) {
	m := c.model
	if m.Settings == nil {
		m.Settings = rig.Fields{}
	}
	m.Settings["holdTimeout"], m.Spec = "300ms", rig.Fields{"pollingInterval": 5}
	require.NoError(f.t, f.ApplyWorkload(f.t.Context(), m))
	if c.fault != "" {
		f.setFault(m.Name, `"`+c.fault+`"`)
	}
	require.NoError(f.t, f.ApplyScaledObject(f.t.Context(), m))
	if c.edit != nil {
		f.kubectl(c.edit...)
	}
}

func (f fixture) setFault(name, fault string) {
	f.kubectl("patch", "deployment/"+name, `--patch={"spec":{"template":{"metadata":{"annotations":{"fake.rouse.test/fault":`+fault+`}}}}}`)
}

func TestHopelessWakeFailsWhatIsHeld(t *testing.T) {
	t.Parallel()
	f := install(t, small("--window=10m"), rig.Model{Name: "m"}, rig.Model{Name: "spare", Replicas: 1},
		rig.Model{Name: "backed", Settings: rig.Fields{"fallbackModel": "spare", "fallbackAfter": "4m"}})
	f.setFault("m", `"bad-image"`)
	f.setFault("backed", `"bad-image"`)
	f.awaitState(status.Ready, "spare")

	f.requireUnavailable("m", "its image cannot be pulled")
	got, err := f.Activators[0].Model(t.Context(), "m")
	require.NoError(t, err)
	assert.Contains(t, got.Health.Workload.Detail, `image "fake"`)
	assert.True(t, got.Health.Service.OK)
	assert.Equal(t, "spare", f.chat("backed").Header.Get("X-Rouse-Served-By"))
}

func TestBrokenVariantHandsOver(t *testing.T) {
	t.Parallel()
	variant := func(name string, cost int) rig.Model {
		return rig.Model{Name: name, Settings: rig.Fields{"model": "dear", "cost": cost}}
	}
	f := install(t, small(), variant("cheap", 1), variant("dear", 5))
	f.setFault("cheap", `"bad-image"`)
	f.chat("dear")
	f.awaitScale(deployments, sizes{"cheap": 1, "dear": 1})
}
