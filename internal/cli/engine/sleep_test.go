package engine

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSleepMode(t *testing.T) {
	const can, unseen, flag, variable = "can", "", "--enable-sleep-mode", "VLLM_SERVER_DEV_MODE=1"
	const devMode = `env: [{name: VLLM_SERVER_DEV_MODE, value: "1"}]`
	for spec, want := range map[string]string{
		`{image: vllm, args: [m, --enable-sleep-mode], ` + devMode + `}`:                 can,
		`{command: [sh, -c, "VLLM_SERVER_DEV_MODE=1 vllm serve m --enable_sleep_mode"]}`: can,
		`{image: vllm, args: [m]}`: flag + " " + variable,
		`{image: vllm, args: [m, --no-enable-sleep-mode], ` + devMode + `}`:                          flag,
		`{image: vllm, args: [m, --config=c.yaml], env: [{name: VLLM_SERVER_DEV_MODE, value: "0"}]}`: variable,
		`{image: vllm, args: [m, $(MORE)], envFrom: [{secretRef: {name: s}}]}`:                       unseen,
		`{image: vllm, command: [/start.sh]}`:                                                        unseen,
		`{image: sglang, args: [--enable-sleep-mode], ` + devMode + `}`:                              unseen,
	} {
		s := detect(t, spec)
		got := strings.Join(s.SleepLacks, " ")
		if s.CanSleep {
			got += can
		}
		assert.Equal(t, want, got, spec)
	}
}
