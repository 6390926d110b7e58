package proxy

import (
	"net/http"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
	"github.com/rouse-scaler/rouse/internal/proxy/usage"
)

// expectUsage has the answer read for its tokens, if it is one that should have
// them. They count for the model whose pod computed them, which may be a fallback.
func (x *exchange) expectUsage(resp upstream.Response, p destination) {
	if resp.StatusCode/100 != http.StatusOK/100 || p.Settings.Plain || !x.route.UsesTokens() {
		return
	}
	if x.servedBy = x.model; p.fallback != nil {
		x.servedBy = x.Activator.Model(p.fallback.Key)
	}
	x.usage = usage.NewReader(formatOf(resp))
}

func formatOf(resp upstream.Response) usage.Format {
	switch coding := resp.Header["Content-Encoding"]; {
	case coding != nil && !strings.EqualFold(coding[0], "identity"):
		return usage.Unreadable // A decoder would take far more memory than the rest of a stream.
	case !resp.Streamed():
		return usage.JSON
	case upstream.IsEventStream(resp.Header.Get("Content-Type")):
		return usage.Events
	}
	return usage.Lines
}

// countTokens counts those of an answer that has ended, with err if it did so early.
func (x *exchange) countTokens(err error) usage.Result {
	if x.servedBy == nil {
		return usage.Result{}
	}
	result := x.usage.Result(err == nil)
	tally := model.Tally{Tokens: result.Tokens, Answers: 1}
	if !result.Final {
		tally.WithoutUsage = 1
	}
	x.servedBy.Tokens.Add(x.tenant, tally)
	if result.Found {
		x.span.Used(result.Tokens)
	}
	return result
}
