package system

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/app"
)

const wakePath = "/rouse/wake"

func TestWakeIsActivityButNotRate(t *testing.T) {
	simulate(t, func(w *world) {
		p := w.sleepingPod(nil)
		w.models(p.entry("m", "idleTimeout: 1m"))
		a := w.activator()
		k := a.keda("m")
		pushes := k.listen()
		for range 100 {
			got := a.post(wakePath, chat("m"))
			assert.Equal(w, []string{"202", `"waking"`, ""}, []string{got.outcome(), got.at("state"), got.at("usualWaitSeconds")})
		}
		w.pass(0)
		assert.Equal(w, 1, pushes.n())
		k.stays(1, 2*time.Minute) // The wake outlasts idleTimeout.

		p.up()
		w.pass(2 * time.Second)
		got := a.post(wakePath+"?model=m", "")
		assert.Equal(w, []string{"202", `"ready"`, "0"}, []string{got.outcome(), got.at("state"), got.at("usualWaitSeconds")})
		assert.Empty(w, p.requests())
		k.stays(1, 50*time.Second)
		p.kill()
		w.pass(20 * time.Second)
		assert.Zero(w, k.desired())
		assert.Regexp(w, `^12[01]`, a.post(wakePath, chat("m")).at("usualWaitSeconds"))
	})
}

func TestWakeNeedsTheKeyOfARequest(t *testing.T) {
	simulate(t, func(w *world) {
		const key = "sk-0123456789abcdef0123"
		w.models("model: m", "model: other")
		w.write(w.file+".keys", key+"\n")
		a := w.activator(func(c *app.Config) { c.APIKeysFile = w.file + ".keys" })
		assert.Equal(w, "401 invalid_api_key", a.post(wakePath, chat("m")).outcome())
		assert.Equal(w, "404 model_not_found", a.post(wakePath, chat("n"), "Authorization", "Bearer "+key).outcome())
		assert.Zero(w, a.keda("m").desired())
		assert.Equal(w, "202", a.post("/namespaces/default"+wakePath, chat("m"), "Authorization", "Bearer "+key).outcome())
		assert.Equal(w, 1, a.keda("m").desired())
	})
}
