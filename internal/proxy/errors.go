package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/internal/proxy/body"
	"github.com/rouse-scaler/rouse/internal/proxy/memory"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
	"github.com/rouse-scaler/rouse/internal/proxy/stored"
)

// ErrShutdown is the cause with which to cancel requests that outlast the drain.
var ErrShutdown = errors.New("this activator is shutting down")

var (
	errBadKey         = errors.New("no valid API key")
	errWrongNamespace = errors.New("the key is for other namespaces")
	errNoModel        = errors.New("no model is named")
	errUseHTTP        = errors.New("no server is known to take the WebSocket")
	errSocketRefused  = errors.New("the server refused the WebSocket")
	errStarting       = errors.New("the catalog is not loaded")
	errUpstream       = errors.New("the pod failed")
	errCut            = errors.New("it was still open after drainTimeout")
	errGaveWay        = errors.New("it was batch work, and another model needed its pod")
	errBroken         = errors.New("the answer broke off")
)

type notFoundError struct {
	name string
	near []string
}

func (e *notFoundError) Error() string {
	message := fmt.Sprintf("The model %.100q does not exist.", e.name)
	if len(e.near) > 0 {
		message += fmt.Sprintf(` Did you mean "%s"?`, strings.Join(e.near, `" or "`))
	}
	return message + " GET /v1/models lists the models."
}

func waitAnswer(e *activator.WaitError) answer {
	a := answer{status: 503, code: "wake_timeout", message: e.Error(), cause: e.Why.Cause, retryAfter: e.Why.RetryAfter()}
	switch {
	case e.After == 0:
		a.code = codeUnavailable
	case e.Batch: // It must be back before a wake that only it wants is given up.
		a.status = 429
		a.code = codeQueueFull
		a.retryAfter = retryAfter
	}
	return a
}

// An uploadError is a failure to read the body from the client.
type uploadError struct{ error }

func (e *uploadError) Unwrap() error { return e.error }

// statusClientLeft is nginx's status for a request whose client went away.
const statusClientLeft = 499

const (
	codeForbidden   = "route_forbidden"
	codeInvalidBody = "invalid_body"
	codeNoModel     = "model_required"
	codeQueueFull   = "queue_full"
	codeUnavailable = "model_unavailable"
	codeUpstream    = "upstream_error"
)

// An answer is an error as the client gets it.
type answer struct {
	status  int
	code    string
	message string

	cause      wait.Cause      // Of the wait that it ends, if any.
	retryAfter time.Duration   // Zero for the usual time.
	podsOwn    json.RawMessage // The pod's error object, if it gave one.
}

func refusal(status int, code, message string) answer {
	return answer{status: status, code: code, message: message}
}

// answerFor is the one place where errors become answers. No message repeats
// the text of a network error, which would hold a pod's address.
func answerFor(err error) answer {
	var (
		notFound   *notFoundError
		waited     *activator.WaitError
		unreadable *route.BodyError
		upload     *uploadError
		pod        *podError
	)
	switch {
	case errors.Is(err, ErrShutdown):
		return refusal(503, codeUnavailable, "This activator is shutting down. Try again.")
	case errors.Is(err, errCut):
		return refusal(503, codeUnavailable, "The request was ended, as others had waited for its pod to go "+
			"for all of drainTimeout. Send it again if that is safe.")
	case errors.Is(err, errGaveWay):
		return refusal(429, codeQueueFull, "The request was ended, as it is batch work and its pod's GPUs "+
			"were needed. Send it again if that is safe.")
	case errors.Is(err, context.Canceled), errors.Is(err, errClientGone):
		return refusal(statusClientLeft, "", "")
	case errors.Is(err, body.ErrStalled):
		return refusal(408, "request_timeout", "The request body stopped arriving, or arrived too slowly. Send it again without pausing.")
	case errors.Is(err, dispatch.ErrTooMuchHeld), errors.Is(err, memory.ErrNoRoom):
		return refusal(429, codeQueueFull, "The memory for requests, --max-buffered, is taken. Try again shortly.")
	case errors.Is(err, errTooManyConnections):
		return refusal(503, "too_many_connections", "This activator has as many connections as it allows. Try again shortly.")
	case errors.As(err, &upload):
		return refusal(400, codeInvalidBody, "The request body was cut short, or is wrongly chunked. Send it again.")
	case errors.As(err, &unreadable):
		return refusal(400, codeInvalidBody, fmt.Sprintf(`The request body cannot be read for a model: %v. Send a JSON object or a form with a "model".`, unreadable))
	case errors.Is(err, errNoModel):
		return refusal(400, codeNoModel, `The request names no model. Set "model" in its body, `+
			`or add ?model=NAME to its URL. GET /v1/models lists the models.`)
	case errors.Is(err, errUseHTTP): // Codex falls back to HTTP at once on this status, and on no other.
		return refusal(426, codeNoModel, "Send this request as a POST, and not over a WebSocket. "+
			"If the model's server takes one, add ?model=NAME to its URL.")
	case errors.Is(err, errSocketRefused):
		return refusal(426, codeNoModel, "The model's server takes no WebSocket on this path. "+
			"Send this request as a POST.")
	case errors.Is(err, errBadKey):
		return refusal(401, "invalid_api_key", `The API key is missing or unknown. Send one as "Authorization: Bearer KEY" or "x-api-key: KEY".`)
	case errors.Is(err, errWrongNamespace):
		return refusal(403, "namespace_forbidden", "The API key is not valid for this namespace. Use one that is.")
	case errors.Is(err, errForeignOrigin):
		return refusal(403, "origin_forbidden", "Pages of other sites may not call these models. "+
			"To allow this one, add its origin to --cors-origins.")
	case errors.Is(err, errForeignHost):
		return refusal(403, "host_forbidden", "Call Rouse as localhost or by its IP address. "+
			"To use another name, add its origin to --cors-origins, or give --api-keys-file.")
	case errors.Is(err, route.ErrManagement):
		return refusal(403, codeForbidden, "This route manages the model's server, so the setting routes does not "+
			"open it. The operator can allow it with --allow-routes.")
	case errors.Is(err, route.ErrUnlisted):
		return refusal(403, codeForbidden, "This method and path are no known inference route. "+
			"The model's owner can allow the path with the setting routes.")
	case errors.As(err, &notFound):
		return refusal(404, "model_not_found", notFound.Error())
	case errors.Is(err, stored.ErrNotFound):
		return refusal(404, "response_not_found", "No running pod has that response. It may have gone with its pod. If its server needs a key of its own, send that and add ?model=NAME.")
	case errors.Is(err, stored.ErrTimeout):
		return refusal(503, codeUnavailable, "Not every pod said in time whether it has that response. Try again, or add ?model=NAME.")
	case errors.Is(err, body.ErrTooLarge):
		return refusal(413, "body_too_large", "The request body, once decompressed, is larger than --max-body. Send a smaller one, or ask the operator to raise the limit.")
	case errors.Is(err, dispatch.ErrTooManyHeld):
		return refusal(429, codeQueueFull, "As many requests wait for this model as its maxHeld allows. Try again shortly.")
	case errors.As(err, &waited):
		return waitAnswer(waited)
	case errors.Is(err, errStarting):
		return refusal(503, codeUnavailable, "Rouse has not loaded its models yet. Try again shortly.")
	case errors.As(err, &pod):
		return pod.answer
	default:
		return refusal(502, codeUpstream, "The model's server failed during the request, which may have begun to run. Send it again if that is safe.")
	}
}
