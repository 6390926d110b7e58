package proxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// This file has the calls about a server that keep no model awake.

// describeServer wakes a model only for a caller that has said which it wants, and so
// needs the answer. Any other is probing what kind of server this is.
func (x *exchange) describeServer(s scope) error {
	if err := x.resolveChecked(s); err != nil {
		return err
	}
	_, up := x.model.AnyPod()
	switch {
	case up && x.passOn():
		return nil
	case up:
		return errUpstream
	case x.routed == nil && x.route.Name == "":
		return errNoModel
	}
	x.route.Kind = route.Work
	return x.forward(s)
}

// atRest answers a poll for a server that is not running. With an error, a gateway
// that polls would take the model for dead, and never send the request that wakes it.
func (x *exchange) atRest() error {
	info := x.model.Server.Info()
	isVLLMs := x.route.Route == "/version" || x.route.Route == "/load"
	lacksRoute := info.Props != nil || info.OllamaVersion != "" || info.VLLMVersion != "" && !isVLLMs
	if lacksRoute {
		http.Error(x.w, "The model's server does not have this route.", http.StatusNotFound)
		return nil
	}
	answer := `{"model_stats":[]}` // Only Triton's path has the model's name in it.
	switch x.route.Route {
	case "/version":
		answer = fmt.Sprintf(`{"version":%s}`, encode(cmp.Or(info.VLLMVersion, "unknown")))
	case "/v1/version":
		answer = `{"release":"unknown","api":"unknown"}`
	case "/load":
		answer = `{"server_load":0}`
	case "/get_load":
		answer = `[]`
	}
	return reply(x, json.RawMessage(answer))
}
