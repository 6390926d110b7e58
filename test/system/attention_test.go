package system

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// attention returns that of the first model, which must need some.
func (p *program) attention() status.Attention {
	p.Helper()
	got := p.status().Models[0].Attention
	require.NotNil(p, got)
	return *got
}

func TestLongQueueNeedsAttentionUntilItIsServed(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.models(w.pod(working(4*time.Second)).entry("m", "maxConcurrency: 1", "maxReplicas: 1"))
		a, s := start()
		for range 4 {
			a.begin(chat("m"))
		}
		w.pass(3 * time.Second)
		assert.Nil(w, s.status().Models[0].Attention)
		w.pass(4 * time.Second)
		assert.Regexp(w, `^requests have been held for up to [67]s: its pods have no room`, s.attention().Message)
		assert.Equal(w, wait.Busy.Advice(), s.attention().Advice)
		assert.Equal(w, status.Held, a.attention().Symptom)
		w.pass(7 * time.Second)
		assert.Nil(w, s.status().Models[0].Attention)
	})
}

func TestFailuresNeedAttentionForAMinute(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		code := make(chan int, 1)
		w.models(w.pod(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(<-code) }).entry("m", "idleTimeout: 1", "window: 1"))
		a, s := start()
		for _, c := range []int{http.StatusOK, http.StatusBadRequest, http.StatusInternalServerError} {
			code <- c
			a.ask("m")
		}
		w.pass(50 * time.Second)
		assert.Equal(w, "1 of 3 requests failed in the last minute", s.attention().Message)
		w.pass(12 * time.Second)
		assert.Nil(w, s.status().Models[0].Attention)
	})
}

func TestWaitInsideAPodNeedsAttention(t *testing.T) {
	inBothShapes(t, func(w *world, start func() (*program, *program)) {
		w.models(w.pod(working(40 * time.Second)).entry("m"))
		a, s := start()
		a.begin(chat("m"))
		w.pass(29 * time.Second)
		assert.Nil(w, s.status().Models[0].Attention)
		w.pass(4 * time.Second)
		assert.Contains(w, s.attention().Message, "have begun no answer")
		w.pass(10 * time.Second)
		assert.Equal(w, "1 of 1 answers in the last minute took 30s or more to begin", s.attention().Message)
	})
}

func TestOnlyAClientThatGivesUpWaitingIsAFailure(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(working(time.Hour)).entry("hangs"), w.pod(streaming(100, time.Second)).entry("streams"))
		a := w.activator()
		leaveAfter := func(name string, d time.Duration) {
			_, leave := a.begin(chat(name))
			w.pass(d)
			leave()
			w.pass(time.Second)
		}
		leaveAfter("streams", 40*time.Second)
		leaveAfter("hangs", time.Second)
		leaveAfter("hangs", 6*time.Second)
		assert.Equal(w, status.Outcomes{Ended: 2, Failed: 1}, a.status().Models[0].Outcomes)
		assert.Equal(w, status.Outcomes{Ended: 1, Answered: 1}, a.status().Models[1].Outcomes)
	})
}

func TestHealthChecksDoNotHideAHungPod(t *testing.T) {
	simulate(t, func(w *world) {
		hangsOnWork := func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				<-r.Context().Done()
			}
		}
		w.models(w.pod(hangsOnWork).entry("m", "pathPrefix: /m", "stripPrefix: true"))
		a := w.activator()
		a.begin(chat("m"))
		for range 7 {
			w.pass(5 * time.Second)
			require.Equal(w, "200", a.get("/m/health").outcome())
		}
		assert.Zero(w, a.status().Models[0].Outcomes.Answered)
		assert.Equal(w, status.Slow, a.attention().Symptom)
	})
}
