package page

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// timeout is far more than a busy machine needs.
const timeout = 2 * time.Minute

// startChromium returns the context of a headless browser that can reach only loopback.
func startChromium(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WSURLReadTimeout(timeout), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, kill := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(kill)
	chromium, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	require.NoError(t, chromedp.Do(chromium))
	return chromium
}

// A browser is one test's tab. The test fails if a script throws or breaks the
// page's content security policy.
type browser struct {
	*testing.T
	tab context.Context
}

func newBrowser(t *testing.T, chromium context.Context) *browser { //nolint:revive // T comes first in a test helper.
	tab, closeTab := chromedp.NewContext(chromium)
	var mu sync.Mutex
	var faults []string
	t.Cleanup(func() {
		closeTab()
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, faults)
	})
	require.NoError(t, chromedp.Listen(tab, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
		case *log.EventEntryAdded:
			if e.Entry.Source == log.EntrySourceSecurity {
				faults = append(faults, e.Entry.Text)
			}
		}
	}))
	b := &browser{t, tab}
	run(b, command(emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	b.resize(1280, 800)
	return b
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.tab, timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b, err)
	return result
}

// command is an action for a DevTools command that chromedp does not wrap.
func command[P, R any](cmd cdp.Command[P, R], params P) chromedp.Action[R] {
	return func(ctx context.Context, t *chromedp.Target) (R, error) { return cdp.Call(ctx, t, cmd, params) }
}

// eval returns the value of a script, in which $(s) is the first match of a
// selector, and texts(s) the text that is shown in each.
func (b *browser) eval(script string) any {
	b.Helper()
	const helpers = `{const $ = (s) => document.querySelector(s), texts = (s) => [...document.querySelectorAll(s)].map((n) => n.innerText);`
	return run(b, chromedp.Evaluate[any](helpers+script+"}"))
}

// await returns once a script is true. chromedp.Poll would compile the script
// inside the page, which the page's policy forbids.
func (b *browser) await(script string) {
	b.Helper()
	for deadline := time.Now().Add(timeout); b.eval(script) != true; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("still false: %s\nThe page says:\n%s", script, b.eval("document.body.innerText"))
		}
	}
}

func (b *browser) open(url string) {
	run(b, chromedp.Navigate(url))
	b.await(`$("#link")?.innerText === "Live"`)
}

func (b *browser) resize(width, height int64) { run(b, chromedp.EmulateViewport(width, height)) }

func (b *browser) prefer(scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	run(b, command(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))
}

// press sends each key's text with its keydown, as a keyboard does.
// chromedp.KeyEvent sends the text apart, so preventDefault could not stop it.
func (b *browser) press(keys string) {
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = kb.Keys[key].Text
		run(b, command(input.DispatchKeyEvent, down))
		run(b, command(input.DispatchKeyEvent, up))
	}
}
