package page

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/rouse-scaler/rouse/internal/model/wait"
)

func (b *browser) filter(text string) any {
	b.Helper()
	return b.eval(fmt.Sprintf(`$("#filter").value = %q; $("#filter").dispatchEvent(new Event("input")); %s`, text, names))
}

// startFullPod returns the address of a pod that is ready, and never answers a chat.
func startFullPod(b *browser) string {
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, _ = io.Copy(io.Discard, req.Body); req.Method == http.MethodPost {
			b.hang(w, req)
		}
	}))
	b.Cleanup(pod.Close)
	return pod.Listener.Addr().String()
}

func slowAmongAThousand(b *browser) {
	models := make([]params, 1000)
	for i := range models {
		models[i] = params{"model": fmt.Sprint("model-", i)}
	}
	models[636]["endpoints"], models[636]["maxConcurrency"] = startFullPod(b), 1
	models[636]["maxReplicas"] = 1
	r := startRouse(b.T, models)
	b.open(r.admin)
	for range 20 {
		r.ask("model-636")
	}
	b.eval(`$("#state").value = "attention"; $("#state").dispatchEvent(new Event("input"))`)
	b.await(names + `.join() === "model-636" && $("td.why").innerText.includes("no room") && document.title === "(1) Rouse"`)
	assert.Regexp(b, `^Requests have been held for up to \w+: its pods have no room`, b.eval(`$("[data-part=why]").innerText`))
	assert.Equal(b, strings.ReplaceAll(wait.Busy.Advice(), "`", ""), b.eval(`$(".advice").innerText`))
	assert.Equal(b, true, b.eval(`getComputedStyle($("#models .state")).color === getComputedStyle($("[data-part=why].warn")).color`), "it is not green")
}

func anyName(b *browser) {
	r := startRouse(b.T, []params{
		{"model": "a-llama"}, {"model": "llama", "aliases": []string{"GPT-4o"}},
		{"model": "routed", "hosts": []string{"chat.example.com", "*.example.org"}, "pathPrefix": "/team"},
	})
	b.open(r.admin)
	for text, want := range map[string][]any{
		"gpt-4o": {"llama"}, "llama": {"llama", "a-llama"}, "llama:latest": {"llama", "a-llama"},
		"chat.example.com": {"routed"}, "eu.example.org": {"routed"}, "/team": {"routed"},
	} {
		assert.Equal(b, want, b.filter(text), text)
	}
}
