package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model/wait"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// This file gives an error the form that the SDKs of each API read.

// An errorObject is OpenAI's. Anthropic's is the same but for its types.
type errorObject struct {
	Message string     `json:"message"`
	Type    string     `json:"type"`
	Param   *string    `json:"param"`
	Code    string     `json:"code"`
	Cause   wait.Cause `json:"cause,omitempty"`
}

// A class is how each API names the errors of one HTTP status.
type class struct{ openAI, anthropic, gemini string }

var classes = map[int]class{
	http.StatusBadRequest:            {"invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"},
	http.StatusUnauthorized:          {"invalid_request_error", "authentication_error", "UNAUTHENTICATED"},
	http.StatusForbidden:             {"invalid_request_error", "permission_error", "PERMISSION_DENIED"},
	http.StatusNotFound:              {"invalid_request_error", "not_found_error", "NOT_FOUND"},
	http.StatusRequestTimeout:        {"invalid_request_error", "timeout_error", "DEADLINE_EXCEEDED"},
	http.StatusRequestEntityTooLarge: {"invalid_request_error", "request_too_large", "INVALID_ARGUMENT"},
	http.StatusTooManyRequests:       {"rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED"},
	http.StatusInternalServerError:   {"server_error", "api_error", "INTERNAL"},
	http.StatusServiceUnavailable:    {"server_error", "overloaded_error", "UNAVAILABLE"},
}

func (a answer) class() class {
	if c, ok := classes[a.status]; ok {
		return c
	} else if a.status >= http.StatusInternalServerError {
		return classes[http.StatusInternalServerError]
	}
	return classes[http.StatusBadRequest]
}

// object returns the pod's own error object, if it gave one.
func (a answer) object(kind string) json.RawMessage {
	if a.podsOwn != nil {
		return a.podsOwn
	}
	object := errorObject{Message: a.message, Type: kind, Code: a.code, Cause: a.cause}
	if strings.HasPrefix(a.code, "model_") && a.status < http.StatusInternalServerError {
		object.Param = new("model")
	}
	return encode(object)
}

// body returns the error as one line of JSON.
func (a answer) body(api route.API) []byte {
	switch api {
	case route.Anthropic:
		return fmt.Appendf(nil, `{"type":"error","error":%s}`, a.object(a.class().anthropic))
	case route.Gemini:
		return fmt.Appendf(nil, `{"error":%s}`, a.googleStatus())
	case route.Ollama, route.KServe:
		return encode(struct {
			Error string     `json:"error"`
			Code  string     `json:"code"`
			Cause wait.Cause `json:"cause,omitempty"`
		}{a.message, a.code, a.cause})
	default:
		return fmt.Appendf(nil, `{"error":%s}`, a.object(a.class().openAI))
	}
}

// googleStatus has a number for its code, so Rouse's goes into an ErrorInfo.
func (a answer) googleStatus() json.RawMessage {
	type errorInfo struct {
		Type     string `json:"@type"`
		Reason   string `json:"reason"`
		Domain   string `json:"domain"`
		Metadata struct {
			Cause wait.Cause `json:"cause"`
		} `json:"metadata,omitzero"`
	}
	info := errorInfo{Type: "type.googleapis.com/google.rpc.ErrorInfo", Reason: a.code, Domain: "rouse"}
	info.Metadata.Cause = a.cause
	return encode(struct {
		Code    int         `json:"code"`
		Message string      `json:"message"`
		Status  string      `json:"status"`
		Details []errorInfo `json:"details"`
	}{a.status, a.message, a.class().gemini, []errorInfo{info}})
}

// event returns the error for a stream of events that has begun.
func (a answer) event(api route.API) []byte {
	switch api {
	case route.Anthropic: // Its SDKs skip an event that has no name.
		return fmt.Appendf(nil, "event: error\ndata: %s\n\n", a.body(api))
	case route.Responses:
		return a.responsesEvents()
	default:
		return fmt.Appendf(nil, "data: %s\n\n", a.body(api))
	}
}

// responsesEvents says it in each of three places. The API has the fields at the top of an
// "error" event, its SDKs raise only on the key "error", and Codex reads only "response.failed".
func (a answer) responsesEvents() []byte {
	const events = "event: error\n" +
		`data: {"type":"error","sequence_number":0,"code":%[1]s,"message":%[2]s,"param":null,"error":%[3]s}` +
		"\n\nevent: response.failed\n" +
		`data: {"type":"response.failed","sequence_number":1,"response":` +
		`{"object":"response","status":"failed","output":[],"error":{"code":%[1]s,"message":%[2]s}}}` + "\n\n"
	return fmt.Appendf(nil, events, encode(a.code), encode(a.message), a.object(a.class().openAI))
}

// encode is for values made of strings and numbers, which always encode.
func encode[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
