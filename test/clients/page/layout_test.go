package page

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/admin/attention"
	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// cutOff lists the text that does not fit its box, or the screen.
const cutOff = `[...document.querySelectorAll("header > *, bdi, .why span, .state, .line-up > *, dd, select, input")].filter((n) => n.checkVisibility() &&
	(n.scrollWidth > n.clientWidth + 1 || n.getBoundingClientRect().right > document.documentElement.clientWidth)).map((n) => n.outerHTML)`

// unreadable lists the text whose contrast is below WCAG's 4.5 to 1.
const unreadable = `const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const paint = (color, alpha) => { pen.globalAlpha = alpha; pen.fillStyle = color; pen.fillRect(0, 0, 1, 1); };
	const luminance = () => [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) => {
		const c = pen.getImageData(0, 0, 1, 1).data[i] / 255;
		return sum + weight * (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
	}, 0.05);
	[...document.body.querySelectorAll("*")].filter((n) => {
		if (!n.checkVisibility() || ![...n.childNodes].some((c) => c.nodeType === Node.TEXT_NODE && c.data.trim())) return false;
		const styles = [];
		for (let up = n; up; up = up.parentElement) styles.unshift(getComputedStyle(up));
		for (const style of styles) paint(style.backgroundColor, 1);
		const ground = luminance();
		paint(styles.at(-1).color, styles.reduce((alpha, style) => alpha * style.opacity, 1));
		return Math.max(luminance() / ground, ground / luminance()) < 4.5;
	}).map((n) => n.outerHTML)`

// screenshot saves the page into the directory that ROUSE_SCREENSHOTS names, if any.
func (b *browser) screenshot(name string) {
	if dir := os.Getenv("ROUSE_SCREENSHOTS"); dir != "" {
		require.NoError(b, os.WriteFile(filepath.Join(dir, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
	}
}

// crowdedStatus has a full pool whose models' names differ only at the end.
func crowdedStatus() status.Status {
	s := status.Status{Pools: []status.Pool{{Name: "main", GPUs: 9, GrantedGPUs: 8, Waiting: []string{}}}}
	pool := &s.Pools[0]
	for i := range 30 {
		name := fmt.Sprint("meta-llama/Llama-3.1-70B-Instruct-AWQ-INT4-support-", i)
		m := status.Model{Namespace: "team", Name: name, Model: name, Pool: "main", State: status.Asleep, DesiredReplicas: new(0)}
		if i < 8 {
			m.State, m.ReadyReplicas, m.DesiredReplicas = status.Ready, 1, new(1)
			m.Tokens = []status.Tokens{
				{Tenant: "customer-support-europe-west", Input: 123_456_789_012 >> i, Output: 9_876_543_210 >> i, Cached: 45_678_901_234 >> i, Answers: 12_345_678},
				{Tenant: `<img src=x>`, Input: 1000, Output: 200, Answers: 1200, WithoutUsage: 1100},
			}
			m.Usage = []status.Usage{
				{Tenant: "(idle)", GPUSeconds: 100_000},
				{Tenant: "customer-support-europe-west", Requests: 1e7, Failed: 4321, Remote: 9876, GPUSeconds: 3e5},
				{Tenant: `<img src=x>`, Requests: 1200, GPUSeconds: 90},
			}
			pool.Holders = append(pool.Holders, status.Holder{Object: "team/" + name, GPUs: 1, Draining: i == 7})
		}
		s.Models = append(s.Models, m)
	}
	pool.Stopping = []status.Holder{{Object: "team/" + s.Models[8].Name, GPUs: 1}}
	slow, broken := &s.Models[3], &s.Models[9]
	slow.Held, slow.Outcomes.HoldSeconds, slow.Wait = 636, 42, &status.Wait{Cause: wait.Busy, Message: wait.Wait{Cause: wait.Busy}.Message()}
	broken.State, broken.Wait = status.Unavailable, &status.Wait{Cause: wait.CrashLoop, Message: wait.Wait{Cause: wait.CrashLoop}.Message()}
	attention.Mark(s.Models)
	return s
}

func crowded(b *browser) {
	r, s := startRouse(b.T, []params{{"model": "llama"}}), crowdedStatus()
	resp, err := client.Get(r.admin + statusPath)
	require.NoError(b, err)
	var own status.Status
	require.NoError(b, json.NewDecoder(resp.Body).Decode(&own))
	require.NoError(b, resp.Body.Close())
	s.Started = own.Started
	body, err := json.Marshal(s)
	require.NoError(b, err)

	proxy := newFaultyProxy(b, r)
	proxy.answer(statusPath, saying(string(body)))
	b.open(proxy.url)
	b.await(hasPlots)
	b.eval(`$("#models button").click()`)
	assert.Equal(b, "8 of 9 GPUs granted, 1 held by stopping pods", b.eval(`$("[data-part=use]").innerText`))
	assert.Equal(b, "123456789", b.eval(`texts(".gauge .share").join("")`))
	assert.Regexp(b, `(?s)^1\s+\S+support-0\s+1 GPU\s.*8\s+\S+support-7\s+1 GPU, giving way\s+9\s+\S+support-8\s+1 GPU, stopping$`, b.eval(`$(".holders").innerText`))
	assert.Equal(b, "All 16, of which the largest 15 are shown", b.eval(`$("#token-sum th").innerText`))
	assert.Contains(b, b.eval(`texts("[data-part=tenant]")`), `<img src=x>`)

	assert.Equal(b, []any{"75%", "0%", "25%"}, b.eval(`texts("#tenant-rows [data-part=share]")`))

	look := func(link string) {
		for _, width := range []int64{1280, 360} {
			b.resize(width, 800)
			for _, scheme := range []string{"light", "dark"} {
				b.prefer(scheme)
				name := strings.Join([]string{link, scheme, fmt.Sprint(width)}, "-")
				assert.Empty(b, b.eval(unreadable), name)
				b.screenshot(name)
			}
			assert.Empty(b, b.eval(cutOff), width)
			assert.Equal(b, true, b.eval(fitsWide), width)
		}
	}
	look("live")
	proxy.answer(statusPath, saying("gone"))
	b.await(`$("#link").innerText === "No connection"`)
	look("lost")
}
