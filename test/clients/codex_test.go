package clients

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

// The two ways to point Codex at a server. With the first, it tries a WebSocket before HTTP.
const (
	codexAsOpenAI   = `openai_base_url = "%s/v1"`
	codexAsProvider = `model_provider = "rouse"
[model_providers.rouse]
name = "Rouse"
base_url = "%s/v1"
request_max_retries = 0
stream_max_retries = 0`
)

// codex returns a call that is one turn of real Codex. Its own instructions would take
// the tiny model half a minute to read.
func codex(provider string) call {
	return func(to target) (string, error) {
		home := to.TempDir()
		for name, text := range map[string]string{
			"brief.md":    "Be brief.",
			"config.toml": "model_instructions_file = \"brief.md\"\n" + fmt.Sprintf(provider, to.url),
		} {
			require.NoError(to, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
		}
		cmd := exec.CommandContext(to.Context(), installed(to.T, "node/node_modules/.bin/codex"),
			"exec", "--json", "--skip-git-repo-check", "--sandbox", "read-only", "--model", to.model, to.prompt)
		cmd.Dir = to.TempDir()
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "CODEX_HOME=" + home, "CODEX_API_KEY=none"}
		events, err := output(cmd)
		if failure := gjson.Get(events, `..#(type="turn.failed").error.message`); failure.Exists() {
			return "", errors.New(failure.Str)
		}
		if strings.Contains(events, "Reconnecting") {
			return "", fmt.Errorf("it had to try again: %s", events)
		}
		return gjson.Get(events, `..#(item.type="agent_message").item.text`).Str, err
	}
}

func TestCodexCompletesATurn(t *testing.T) {
	t.Parallel()
	s := llamaServerWith(t, "tiny", "--predict", "8", "--temp", "0").up(t)
	to := func(url string) target { return target{T: t, url: url, model: s.model, prompt: hello} }
	// Its prompt has the path of its folder, which is new each time, so the letters may differ.
	completes := func(how, url, provider string) {
		text, err := codex(provider)(to(url))
		assert.NoError(t, err, how)
		assert.Regexp(t, `^[a-z]{8}$`, text, how)
	}
	completes("direct", s.url(), codexAsProvider)

	a := activate(t, nil, s.with(heartbeats))
	a.await(isUp)
	completes("warm", a.url, codexAsProvider)
	a.whileCold(s, pastHeartbeat, func() { completes("cold", a.url, codexAsOpenAI) })
	a.await(func(m status.Model) bool { return m.InFlight == 0 })
	assert.Contains(t, a.metrics(), `rouse_errors_total{reason="model_required"} 1`, "one WebSocket was enough")
}
