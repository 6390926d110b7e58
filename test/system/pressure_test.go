package system

import (
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/app"
	"github.com/rouse-scaler/rouse/internal/config"
)

func TestTenantThatFillsTheMemoryGivesWay(t *testing.T) {
	simulate(t, func(w *world) {
		names := []string{"m", "second", "third"}
		var entries []string
		for _, name := range names {
			entries = append(entries, "model: "+name+", holdTimeout: 60")
		}
		w.models(entries...)
		a := w.activator(buffering(4<<20), w.keyed("sk-hog tenant=hog\nsk-other tenant=other"))
		hold := func(key, name string, size int) <-chan reply {
			answer := make(chan reply, 1)
			go func() { answer <- a.post(chatPath, chatOfSize(name, size), "X-Api-Key", key) }()
			w.pass(time.Millisecond)
			return answer
		}
		for i := range 90 {
			hold("sk-hog", names[i%len(names)], 64<<10)
		}
		var others []<-chan reply
		for range 40 {
			others = append(others, hold("sk-other", "m", 20<<10))
		}
		for _, answer := range others {
			assert.Equal(w, "503 wake_timeout", (<-answer).outcome(), "it was held to the end")
		}
	})
}

func TestCopyOfARenamedBodyIsOnTheAccount(t *testing.T) {
	simulate(t, func(w *world) {
		w.models(w.pod(nil).entry("m", "renamedAliases: alias"))
		a := w.activator(buffering(1 << 20))
		assert.Equal(w, "200", a.post(chatPath, chatOfSize("m", 600<<10)).outcome())
		assert.Equal(w, "429 queue_full", a.post(chatPath, chatOfSize("alias", 600<<10)).outcome())
		assert.Equal(w, "200", a.post(chatPath, chatOfSize("alias", 400<<10)).outcome())
		assert.True(w, a.quiet("m"))
	})
}

// It runs alone, as it counts what the whole process allocates.
func TestRenamingMakesNoCopyOfADecodedBody(t *testing.T) {
	const size = 24 << 20
	w := onLoopback(t)
	w.models(w.pod(nil).entry("m", "renamedAliases: alias"))
	a := w.activator()
	allocated := func(name string) uint64 {
		body := gzipped(chatOfSize(name, size))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.Equal(t, "200", a.post(chatPath, body, "Content-Encoding", "gzip").outcome())
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	decoding := allocated("m")
	assert.Less(t, allocated("alias"), 2*decoding+size/2, "it is decoded twice, and that is on the account")
}

func TestProcessIsNotReadyBeforeItsTrafficPortListens(t *testing.T) {
	simulate(t, func(w *world) {
		const traffic, admin = "127.0.0.1:8080", "127.0.0.1:9090"
		w.models(`model: m`)
		var early reply
		a := w.start(config.Activator, func(c *app.Config) {
			c.Listen, c.AdminListen = traffic, admin
			c.Network.Listen = func(addr string) (net.Listener, error) {
				if addr == traffic {
					early = readReply(w.client.Get("http://" + admin + "/readyz"))
				}
				return w.network.Listen(addr)
			}
		})
		assert.Equal(w, http.StatusServiceUnavailable, early.status)
		assert.Equal(w, http.StatusOK, a.adminGet("/readyz").status)
	})
}

func TestSlowReaderGetsAllAndAStalledOneIsLogged(t *testing.T) {
	simulate(t, func(w *world) {
		const size, step, rate = 6 << 20, 1 << 20, 10_000
		w.models(w.pod(func(rw http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(rw, strings.Repeat("x", size))
		}).entry("m"))
		a, log := w.withAccessLog()
		begin := func() io.ReadCloser {
			resp, err := w.client.Post("http://"+a.traffic+chatPath, "", strings.NewReader(chat("m")))
			require.NoError(w, err)
			return resp.Body
		}

		// To Rouse, a steady reader behind large buffers looks like this.
		slow := begin()
		defer slow.Close()
		for range size / step {
			_, err := io.CopyN(io.Discard, slow, step)
			require.NoError(w, err)
			w.pass(step * time.Second / rate)
		}

		stalled := begin()
		defer stalled.Close()
		w.pass(62 * time.Second)
		assert.Equal(w, "[200,499]", log().Get("#.status").Raw)
	})
}
