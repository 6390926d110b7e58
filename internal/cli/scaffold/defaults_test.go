package scaffold

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
)

const vllmContainer = `{name: server, image: vllm/vllm-openai, args: [Qwen/Qwen3-8B], ` +
	`env: [{name: VLLM_SERVER_DEV_MODE, value: "1"}]}`

// outage is five minutes, and the minute that KEDA may take to find the scalers again.
const outage = 360

func TestCooldownOutlastsAnOutageOfTheScalers(t *testing.T) {
	for _, settings := range []map[string]string{nil, {"maxConcurrency": "4"}, {"pool": "main"}} {
		p, _ := plan(t, res(t, vllmContainer, ownService), settings)
		assert.Greater(t, p.Cooldown, outage, settings)
	}

	examples, err := filepath.Glob("../../../deploy/examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		text, err := os.ReadFile(example)
		require.NoError(t, err)
		cooldowns := regexp.MustCompile(`cooldownPeriod: (\d+)`).FindAllStringSubmatch(string(text), -1)
		assert.Len(t, cooldowns, strings.Count(string(text), "\nkind: ScaledObject"), example)
		for _, match := range cooldowns {
			seconds, _ := strconv.Atoi(match[1])
			assert.Greater(t, seconds, outage, example)
		}
	}
}

func TestPoolOfAReadOnlyInstallMustHaveShortTimers(t *testing.T) {
	rouse := installed.Default(nil)
	rouse.SetDirectScaling(false, false)
	p, err := NewPlan(res(t, vllmContainer, ownService), rouse, Options{Settings: map[string]string{"pool": "main"}})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 3}, []int{p.Polling, p.Cooldown})
	assert.Contains(t, strings.Join(p.Notes, "\n"), "KEDA can stop the model while no scaler answers")
}

func TestServiceIsNotNamedAfterAServersPortVariable(t *testing.T) {
	fresh := res(t, vllmContainer, "")
	fresh.Target.Name = "vllm"
	p, _ := plan(t, fresh, nil)
	assert.Equal(t, "vllm-pods", p.Service.Name)
	assert.Equal(t, "vllm-pods", p.Settings["service"])

	// The release f50adf9 made such a one.
	made := strings.Replace(ownService, "name: chat", "name: vllm, annotations: {rouse/made-by: rouse init}", 1)
	again := res(t, vllmContainer, made)
	again.Target.Name = "vllm"
	p, _ = plan(t, again, nil)
	assert.Equal(t, "vllm-pods", p.Service.Name)
	assert.Contains(t, strings.Join(p.Notes, "\n"), "the Service vllm sets VLLM_PORT in the pods")
}

func TestParkIsRefusedForAServerThatWouldKeepItsMemory(t *testing.T) {
	settings := map[string]string{"pool": "main", "park": "vllm"}
	_, err := NewPlan(res(t, vllmContainer, ownService), installed.Default(nil), Options{Settings: settings})
	assert.ErrorContains(t, err, "its vLLM lacks --enable-sleep-mode")
}
