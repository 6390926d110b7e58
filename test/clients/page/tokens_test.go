package page

import "github.com/stretchr/testify/assert"

func tokensAndSavings(b *browser) {
	pod := startPod(b.T)
	r := startRouse(b.T, []params{
		{"name": "small", "model": "llama", "endpoints": pod, "cost": 1}, {"name": "large", "model": "llama", "cost": 2},
		{"model": "qwen", "endpoints": pod, "aliases": "sql-adapter"},
		{"model": "asleep", "minReplicasOnWake": 8},
	})
	b.open(r.admin)
	assert.Equal(b, "No answers yet.", b.eval(`$("#token-note").innerText`))

	// Each answer has 16 tokens, and the variants of llama must not count them twice.
	for _, model := range []string{"qwen", "llama", "llama"} {
		r.ask(model)
	}
	b.await(`$("#all-tokens").innerText === "48" && Number($("#saved").innerText) > 0`)
	b.await(`$("#tenant-rows").innerText.includes("Idle")`)
	assert.Regexp(b, `^llama\s+default\s+default\s+0\s+32\s+–\s+0 of 2\s+qwen\s`, b.eval(`$("#token-rows").innerText.trim()`))
	assert.Regexp(b, `^All 2\s+0\s+48\s+–\s+0 of 3$`, b.eval(`$("#token-sum").innerText.trim()`))

	assert.Regexp(b, `^default\s+3\s+48\s+[\d.]+\s+\d+%\s+Idle\s+[\d.]+\s+\d+%$`,
		b.eval(`$("#tenant-rows").innerText.trim()`))

	b.eval(`$("#token-filter").focus()`)
	b.press("/qw")
	assert.Equal(b, []any{"qwen"}, b.eval(`texts("#token-rows [data-part=model]")`))

	for _, name := range []string{"sql-adapter", "Qwen:latest"} {
		b.eval(`$("#token-filter").select()`)
		b.press(name)
		assert.Equal(b, []any{"qwen"}, b.eval(`texts("#token-rows [data-part=model]")`), name)
	}
}
