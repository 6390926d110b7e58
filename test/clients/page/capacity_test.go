package page

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/batching"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

func measuredCapacity(b *browser) {
	shape := batching.Shape{Step: 50 * time.Millisecond, Slots: 4}
	pod, err := fakemodel.Start(anyPort, fakemodel.Config{Shape: &shape})
	require.NoError(b, err)
	b.Cleanup(pod.Kill)
	r := startRouse(b.T, []params{{"model": "llama", "endpoints": pod.Addr()}})
	b.open(r.admin)
	b.eval(`$("#models button").click()`)
	assert.Equal(b, true, b.eval(`$(".curve").hidden`))

	for range 32 {
		r.send(params{"model": "llama", "stream": true, "max_tokens": 20})
	}
	b.await(`$(".key.limit").innerText === "limit 4 at once" && $(".dots").getAttribute("d").split("M").length > 3`)
	facts := b.eval(`$(".facts").innerText`)
	assert.Regexp(b, `First token\s+Nine in ten within .*\s+Each token\s+.* ms`, facts)
	assert.Regexp(b, `Capacity\s+[\d.]+ req/s a replica, with 4 at once`, facts)
	for scheme, width := range map[string]int64{"light": 1280, "dark": 360} {
		b.prefer(scheme)
		b.resize(width, 800)
		assert.Empty(b, b.eval(unreadable), scheme)
		assert.Equal(b, true, b.eval(fitsWide), scheme)
		b.screenshot("capacity-" + scheme)
	}
}
