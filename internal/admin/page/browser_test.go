//go:build unix

package page_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience is far more than a busy machine needs.
const patience = 2 * time.Minute

type params = map[string]any

// A browser is one tab of headless Chromium, driven over the pipes of its
// DevTools protocol. The test fails if a script throws or breaks the page's policy.
type browser struct {
	*testing.T
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("CI_REQUIRE_BROWSER"), "CI_REQUIRE_BROWSER is set, but Chromium is not on PATH")
	t.Skip("Chromium is not on PATH")
	return ""
}

func newBrowser(t *testing.T) *browser {
	cmd := exec.Command(findChromium(t), "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+t.TempDir())
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // It refuses to start otherwise.
	}
	theirCommands, commands, err := os.Pipe()
	require.NoError(t, err)
	answers, theirAnswers, err := os.Pipe()
	require.NoError(t, err)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirCommands, theirAnswers}, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	_, _ = theirCommands.Close(), theirAnswers.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _, _ = cmd.Wait(), commands.Close(), answers.Close()
	})

	b := &browser{T: t, commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call("Runtime.enable", nil, nil)
	b.call("Log.enable", nil, nil)
	b.call("Emulation.setFocusEmulationEnabled", params{"enabled": true}, nil)
	b.resize(1280, 800)
	return b
}

func (b *browser) call(method string, args params, result any) {
	b.Helper()
	b.lastID++
	command := params{"id": b.lastID, "method": method, "params": args}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	data, err := json.Marshal(command)
	require.NoError(b, err)
	_, err = b.commands.Write(append(data, 0))
	require.NoError(b, err)
	require.NoError(b, b.answers.SetReadDeadline(time.Now().Add(patience)))
	for {
		data, err := b.reader.ReadBytes(0)
		require.NoError(b, err, method)
		var message struct {
			ID            int
			Method        string
			Params        struct{ Entry struct{ Source string } }
			Result, Error json.RawMessage
		}
		require.NoError(b, json.Unmarshal(data[:len(data)-1], &message))
		assert.False(b, message.Method == "Runtime.exceptionThrown" || message.Params.Entry.Source == "security", "%s", data)
		if message.ID != b.lastID {
			continue
		}
		require.Empty(b, string(message.Error), method)
		if result != nil {
			require.NoError(b, json.Unmarshal(message.Result, result))
		}
		return
	}
}

// eval returns the value of a script, in which $(s) is the first match of a
// selector, and texts(s) the text that is shown in each.
func (b *browser) eval(script string) any {
	b.Helper()
	const helpers = `{const $ = (s) => document.querySelector(s), texts = (s) => [...document.querySelectorAll(s)].map((n) => n.innerText);`
	var got struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", params{"expression": helpers + script + "}", "returnByValue": true}, &got)
	require.Empty(b, string(got.ExceptionDetails), script)
	return got.Result.Value
}

// await returns once a script is true.
func (b *browser) await(script string) {
	b.Helper()
	for deadline := time.Now().Add(patience); b.eval(script) != true; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("still false: %s\nThe page says:\n%s", script, b.eval("document.body.innerText"))
		}
	}
}

func (b *browser) open(url string) {
	b.call("Page.navigate", params{"url": url}, nil)
	b.await(`$("#link")?.innerText === "Live"`)
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

func (b *browser) prefer(scheme string) {
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// press takes Tab, Enter or a character.
func (b *browser) press(keys ...string) {
	for _, key := range keys {
		event := params{"type": "keyDown", "key": key, "text": key}
		if code, ok := map[string]int{"Tab": '\t', "Enter": '\r'}[key]; ok {
			event["windowsVirtualKeyCode"], event["text"] = code, string(rune(code))
		}
		b.call("Input.dispatchKeyEvent", event, nil)
		b.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key}, nil)
	}
}
