package page

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

func parkedModels(b *browser) {
	sleeper := func(name string, remainder float64) params {
		pod, err := fakemodel.Start(anyPort, fakemodel.Config{SleepMode: &fakemodel.SleepMode{WakeTime: 300 * time.Millisecond}})
		require.NoError(b, err)
		b.Cleanup(pod.Kill)
		return params{"model": name, "endpoints": pod.Addr(), "pool": "main", "park": "vllm", "parkedGPUs": remainder, "window": "1s", "idleTimeout": "1s"}
	}
	r := startRouse(b.T, []params{sleeper("llama", 0.2), sleeper("qwen", 0), {"model": "falcon"}})
	b.open(r.admin)
	const bothParked = `texts("#models .state").join() === "Parked,Parked,Asleep"`
	b.await(bothParked)
	assert.Equal(b, []any{"of 3", "of 2 desired; 2 parked"}, b.eval(`texts("#all-models, #desired")`))
	assert.Regexp(b, `0.2 of 2 GPUs granted\s+1\s+1\s+llama\s+0.2 GPUs, parked\s+2\s+qwen\s+0 GPUs, parked\s+2 parked, of at most 4\.`, b.eval(`$("#pools").innerText`))

	b.await(`fetch("page/history").then((r) => r.json()).then((h) => window.level = h.total.points.at(-1)?.slice(2).join()); window.level === "2,0"`)
	r.ask("llama")
	b.await(`/^llama\s+Unparked in/.test($("#wakes").innerText) && ` + bothParked)
	b.eval(`$("#state").value = "parked"; $("#state").oninput(); $("#models button").click()`)
	assert.Equal(b, []any{"llama", "qwen"}, b.eval(names))
	assert.Contains(b, b.eval(`$(".facts").innerText`), "Usual unpark")
	for _, scheme := range []string{"light", "dark"} {
		b.prefer(scheme)
		assert.Empty(b, b.eval(unreadable), scheme)
		b.screenshot("parked-" + scheme)
	}
}
