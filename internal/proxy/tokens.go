package proxy

import (
	"errors"
	"net/http"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
	"github.com/rouse-scaler/rouse/internal/proxy/usage"
)

// errOptionRefused is a pod's refusal of a request to which Rouse has added stream_options.
var errOptionRefused = errors.New("the pod refuses to be asked for usage")

// rememberedPods bounds the pods that are known to take stream_options. For any other,
// a body stays in memory until the answer begins, in case it must be sent again.
const rememberedPods = 4096

// mustCount reports whether the request's tokens are to be counted whatever its client asks.
func (x *exchange) mustCount() bool {
	return x.hasTenants && !x.spec.Settings.Plain && x.route.UsesTokens()
}

// prepareCount does the reading that counting needs, before the request takes a pod.
func (x *exchange) prepareCount() error {
	if !x.mustCount() {
		return nil
	}
	delete(x.r.Header, "Accept-Encoding") // A compressed answer is not read.
	return x.route.SearchForCounting()
}

// askForUsage has a stream end with its counts.
func (x *exchange) askForUsage(p destination) (err error) {
	if x.mustCount() {
		x.askedForUsage, err = x.route.AskForUsage()
	}
	if x.askedForUsage {
		x.mayUnask = !x.takeOption.Contains(p.Pod)
	}
	if x.mayUnask {
		x.body.Keep()
	}
	return err
}

// refusesOption reports whether a status may be due to what Rouse has added, and the
// request is to be sent again without it. A refusal is not remembered: a client could
// provoke one, and so stop the counting for all.
func (x *exchange) refusesOption(p destination, status int) bool {
	switch {
	case !x.askedForUsage:
	case status == http.StatusOK:
		x.takeOption.Add(p.Pod, struct{}{})
	case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity:
		x.takeOption.Remove(p.Pod) // Another server may have come to its address.
		return x.mayUnask
	}
	return false
}

// watchAnswer has an answer read for its tokens, and a stream for an error too. The
// tokens count for the model whose pod computed them, which may be a fallback.
func (x *exchange) watchAnswer(resp upstream.Response, p destination) {
	succeeded := resp.StatusCode/100 == http.StatusOK/100
	usesTokens := x.route.UsesTokens()
	if !succeeded || p.Settings.Plain || !usesTokens && !resp.Streamed() {
		return
	}
	if usesTokens {
		x.servedBy = x.model
	}
	if usesTokens && p.fallback != nil {
		x.servedBy = x.Activator.Model(p.fallback.Key)
	}
	format := formatOf(resp)
	x.usage = usage.NewReader(format, x.route.Choices())
	x.hidesUsage = x.askedForUsage && format == usage.Events
	if x.hidesUsage {
		delete(resp.Header, "Content-Length")
	}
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
	tally := model.Tally{Tokens: result.Tokens, Answers: 1, WithoutUsage: oneIf(!result.Final)}
	if x.remote == "" {
		x.servedBy.Tally(x.tenant, tally)
	}
	if result.Found {
		x.span.Used(result.Tokens)
	}
	return result
}
