package system

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/batching"
)

// This file has the ways in which a full pod could be taken for one with room.

func TestSpeechIsTimedToItsEnd(t *testing.T) {
	simulate(t, func(w *world) {
		slots := make(chan struct{}, 2)
		w.models(w.pod(func(rw http.ResponseWriter, r *http.Request) {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
			case <-r.Context().Done():
				return
			}
			rw.Header().Set("Content-Type", "audio/pcm")
			for range 40 {
				time.Sleep(100 * time.Millisecond)
				_, _ = rw.Write(make([]byte, 2000))
				_ = http.NewResponseController(rw).Flush()
			}
		}).entry("m", "maxReplicas: 12"))
		a := w.activator()
		a.every(500*time.Millisecond, func(int) { a.post("/v1/audio/speech", `{"model":"m"}`) })
		w.pass(2 * time.Minute)
		assert.InEpsilon(w, 0.5, a.capacity("m").RPS, 0.25)
		assert.GreaterOrEqual(w, a.keda("m").desired(), 4)
	})
}

func TestServerThatRefusesItsExcessIsSentNoMoreAndGrows(t *testing.T) {
	answers := map[string]http.HandlerFunc{"streamed": streaming(20, step), "whole": working(time.Second)}
	for kind, answer := range answers {
		t.Run(kind, func(t *testing.T) {
			simulate(t, func(w *world) {
				var open, refused atomic.Int64
				w.models(w.pod(func(rw http.ResponseWriter, r *http.Request) {
					defer open.Add(-1)
					if open.Add(1) > 4 {
						refused.Add(1)
						rw.WriteHeader(http.StatusTooManyRequests)
						return
					}
					answer(rw, r)
				}).entry("m", "maxReplicas: 8"))
				a := w.activator()
				a.every(130*time.Millisecond, func(int) { a.post(chatPath, call{whole: kind == "whole"}.body()) })
				w.pass(5 * time.Second)
				refused.Store(0)
				w.pass(time.Minute)
				assert.Zero(w, refused.Load())
				assert.InDelta(w, 4, a.capacity("m").AtOnce, 0.1)
				assert.GreaterOrEqual(w, a.keda("m").desired(), 2)
			})
		})
	}
}

func TestServerWithSlowTokensShowsItsSlots(t *testing.T) {
	simulate(t, func(w *world) {
		f := w.fleet("m", batching.Shape{Step: 350 * time.Millisecond, Slots: 2})
		w.models(f.entry())
		a := w.activator()
		f.follow(a)
		w.crowd(1, oneSecond, a)
		w.pass(time.Minute)
		assert.InDelta(w, 2, a.capacity("m").AtOnce, 0.2)
		assert.GreaterOrEqual(w, a.keda("m").desired(), 4)
	})
}

func TestTenantThatOnlyTokenizesDoesNotHideAQueue(t *testing.T) {
	simulate(t, func(w *world) {
		slots := make(chan struct{}, 2)
		w.models(w.pod(func(rw http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/tokenize" {
				working(step)(rw, r)
				return
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			streaming(20, step)(rw, r)
		}).entry("m"))
		a := w.activator(w.withTenants("counter", "chat"))
		a.every(time.Second, func(int) { a.post("/tokenize", chat("m"), "Authorization", "Bearer key-of-counter") })
		w.pass(15 * time.Second)
		a.every(300*time.Millisecond, func(int) {
			a.post(chatPath, chatStream("m"), "Authorization", "Bearer key-of-chat")
		})
		w.pass(15 * time.Second)
		assert.InDelta(w, 2, a.capacity("m").AtOnce, 0.5)
	})
}
