package demo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

const answerTokens = 16

// RequestCounts counts the script's requests that have ended.
type RequestCounts struct {
	Answered, Failed int
	LastFailure      error
}

func (t RequestCounts) String() string {
	return fmt.Sprintf("Requests: %d answered, %d failed", t.Answered, t.Failed)
}

func (t RequestCounts) err() error {
	if t.Failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d requests failed; the last: %w", t.Failed, t.Failed+t.Answered, t.LastFailure)
}

// traffic sends streaming chat requests, and checks each answer to its end.
type traffic struct {
	client *http.Client
	url    string
	work   sync.WaitGroup

	mu    sync.Mutex
	ended RequestCounts
}

// start sends a request now and one after each interval, until stop is called.
// Requests that are open by then go on until ctx ends.
func (t *traffic) start(ctx context.Context, model string, interval time.Duration) (stop func()) {
	sending, stop := context.WithCancel(ctx)
	t.work.Go(func() {
		// Each is due at a fixed offset, so late timers do not lower the rate.
		for due := time.Now().Add(interval); ; due = due.Add(interval) {
			t.work.Go(func() { t.send(ctx, model) })
			select {
			case <-time.After(time.Until(due)):
			case <-sending.Done():
				return
			}
		}
	})
	return stop
}

func (t *traffic) wait() { t.work.Wait() }

func (t *traffic) counts() RequestCounts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended
}

func (t *traffic) send(ctx context.Context, model string) {
	err := t.chat(ctx, model)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil:
		t.ended.Answered++
	case ctx.Err() == nil:
		t.ended.Failed++
		t.ended.LastFailure = fmt.Errorf("%s: %w", model, err)
	}
}

func (t *traffic) chat(ctx context.Context, model string) error {
	body := fmt.Sprintf(`{"messages":[{"role":"user","content":"Count."}],"model":%q,"max_tokens":%d,"stream":true,"stream_options":{"include_usage":true}}`, model, answerTokens)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := t.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		detail, _ := io.ReadAll(resp.Body)
		return fmt.Errorf("%s: %s", resp.Status, strings.TrimSpace(string(detail)))
	}
	text, err := readStream(resp.Body)
	if want := fakemodel.Answer(answerTokens); err == nil && text != want {
		return fmt.Errorf("the answer is %q, not %q", text, want)
	}
	return err
}

// readStream joins the text of a chat completion's events.
func readStream(r io.Reader) (string, error) {
	var text strings.Builder
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		data, ok := strings.CutPrefix(lines.Text(), "data: ")
		if !ok || data == "[DONE]" {
			continue
		}
		delta := gjson.Get(data, "choices.0.delta")
		if !gjson.Valid(data) || !delta.Exists() && !gjson.Get(data, "usage").Exists() {
			return "", fmt.Errorf("unexpected event: %s", data)
		}
		text.WriteString(delta.Get("content").Str)
	}
	return text.String(), lines.Err()
}
