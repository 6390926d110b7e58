package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// maxBeatInterval is well within the 30 s after which some ingresses cut a
// silent response.
const maxBeatInterval = 10 * time.Second

// A heartbeat keeps a held stream alive with SSE comments. Between its start
// and its stop it owns the response. A nil one does nothing.
type heartbeat struct {
	w        http.ResponseWriter
	since    time.Time
	interval time.Duration

	mu      sync.Mutex
	timer   *time.Timer
	begun   bool // The status and headers have been sent.
	stopped bool
}

func startHeartbeat(w http.ResponseWriter, after, alreadyHeld time.Duration) *heartbeat {
	b := &heartbeat{w: w, since: time.Now().Add(-alreadyHeld), interval: min(after, maxBeatInterval)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timer = time.AfterFunc(after-alreadyHeld, b.beat)
	return b
}

func (b *heartbeat) beat() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped {
		return
	}
	if !b.begun {
		b.begun = true
		h := b.w.Header()
		h.Set("Content-Type", "text/event-stream")
		h.Set("Cache-Control", "no-cache")
		h.Set("X-Accel-Buffering", "no")
		setHeld(h, time.Since(b.since))
	}
	comment(b.w, "waiting for the model")
	b.timer.Reset(b.interval)
}

// comment writes no blank line after it: some SDK releases fail on an empty
// event. A write fails only if the client has left, which the request notices.
func comment(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, ": "+text+"\n")
	_ = http.NewResponseController(w).Flush()
}

func (b *heartbeat) started() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.begun
}

func (b *heartbeat) stop()              { b.stopIf(true) }
func (b *heartbeat) stopUnlessStarted() { b.stopIf(false) }

func (b *heartbeat) stopIf(evenStarted bool) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if evenStarted || !b.begun {
		b.stopped = true
		b.timer.Stop()
	}
}

// A podError is a pod's refusal of a request that heartbeats have answered 200.
type podError struct{ answer }

func (e *podError) Error() string { return fmt.Sprintf("the pod answered %d", e.status) }

// resume joins the pod's answer to one that heartbeats began. Anything but a
// stream of events would read to an SDK as an empty success, so it is an error.
func (x *exchange) resume(resp *http.Response, p destination) error {
	if resp.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
		return readPodError(resp.StatusCode, text)
	}
	if kind := resp.Header.Get("Content-Type"); !upstream.IsEventStream(kind) || resp.Header.Get("Content-Encoding") != "" {
		return fmt.Errorf("asked for a stream of events, it answered with %q", kind)
	}
	if other := x.servedInPlace(p); other != "" {
		comment(x.w, "X-Rouse-Served-By: "+other)
	}
	return nil
}

// readPodError finds the pod's own error object in a body, in the shapes that
// servers use, or else wraps the text.
func readPodError(status int, text []byte) *podError {
	var outer, inner struct {
		Error   json.RawMessage `json:"error"`
		Message string          `json:"message"`
	}
	// What does not fit stays empty.
	_ = json.Unmarshal(text, &outer)
	_ = json.Unmarshal(outer.Error, &inner)
	message := fmt.Sprintf("The model's server answered %d: %s", status, bytes.TrimSpace(text))
	e := &podError{refusal(status, codeUpstream, cmp.Or(inner.Message, outer.Message, message))}
	var line bytes.Buffer
	if bytes.HasPrefix(outer.Error, []byte("{")) && json.Compact(&line, outer.Error) == nil && line.Len() > len("{}") {
		e.podsOwn = line.Bytes()
	} else if line.Reset(); outer.Message != "" && json.Compact(&line, text) == nil {
		e.podsOwn = line.Bytes()
	}
	return e
}
