package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// retryAfter applies where no wait says otherwise.
const retryAfter = 5 * time.Second

// fail answers with an error, in the form that the client can still take.
func (x *exchange) fail(err error) {
	a := answerFor(x.cause(err))
	if a.status == statusClientLeft {
		abort() // A client that only closed its sending side must not read an empty 200.
	}
	x.refused.WithLabelValues(a.code).Inc()
	switch {
	case errors.Is(err, errBroken):
		x.breakOff(a)
	case x.beat.started():
		_, _ = x.w.Write(a.event(x.route.API))
	case route.IsGRPC(x.r):
		x.failGRPC(a)
	default:
		x.failHTTP(a)
	}
}

// cause prefers what ended the request over the error that this led to.
func (x *exchange) cause(err error) error {
	if upload := x.body.Err(); upload != nil {
		return &uploadError{upload}
	}
	if cause := context.Cause(x.ctx); cause != nil && !errors.Is(err, cause) {
		return cause
	}
	return err
}

// abort breaks the client's connection or, over HTTP/2, resets its stream.
func abort() { panic(http.ErrAbortHandler) }

// breakOff ends an answer that has begun, in a way that cannot pass for its end.
func (x *exchange) breakOff(a answer) {
	// Ollama's Go client and its command line overlook a broken connection.
	if h := x.w.Header(); x.route.API == route.Ollama && strings.Contains(h.Get("Content-Type"), "ndjson") && h["Content-Encoding"] == nil && !x.midLine {
		_, _ = x.w.Write(append(a.body(route.Ollama), '\n'))
		_ = x.control().Flush()
	}
	abort()
}

func (x *exchange) failHTTP(a answer) {
	h := x.header()
	switch a.status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		h.Set("Retry-After", strconv.Itoa(int(cmp.Or(a.retryAfter, retryAfter).Seconds())))
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", "Bearer")
	}
	unread := !x.body.Complete() && x.r.ProtoMajor == 1
	control := x.control()
	if unread {
		_ = control.EnableFullDuplex()
	}
	x.writeJSON(a.status, a.body(x.route.API))
	if unread {
		x.account.Close() // Nothing can cut the next step short, so it must hold no room.
		x.body.Discard()
	}
}

func (x *exchange) writeJSON(status int, data []byte) {
	h := x.header()
	h.Set("Content-Type", "application/json")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Content-Length", strconv.Itoa(len(data)+1))
	x.w.WriteHeader(status)
	out := outlet{w: x.w, multiplexed: x.r.ProtoMajor > 1}
	_ = out.send(append(slices.Clip(data), '\n'), true, time.Now())
}

var grpcCodes = map[int]codes.Code{
	http.StatusBadRequest:            codes.InvalidArgument,
	http.StatusUnauthorized:          codes.Unauthenticated,
	http.StatusForbidden:             codes.PermissionDenied,
	http.StatusNotFound:              codes.NotFound,
	http.StatusRequestTimeout:        codes.DeadlineExceeded,
	http.StatusRequestEntityTooLarge: codes.ResourceExhausted,
	http.StatusTooManyRequests:       codes.ResourceExhausted,
	http.StatusBadGateway:            codes.Internal, // Unavailable would invite a second run.
	http.StatusServiceUnavailable:    codes.Unavailable,
}

// isServerFault reports whether the text of a gRPC status is one that blames the server.
func isServerFault(status string) bool {
	n, _ := strconv.Atoi(status)
	return slices.Contains([]codes.Code{codes.Unknown, codes.Internal, codes.Unavailable, codes.DataLoss}, codes.Code(n))
}

func (x *exchange) failGRPC(a answer) {
	h := x.header()
	h.Set("Content-Type", "application/grpc")
	h.Set("Grpc-Status", strconv.Itoa(int(grpcCodes[a.status])))
	h.Set("Grpc-Message", url.PathEscape(a.code+": "+a.message))
	x.w.WriteHeader(http.StatusOK)
}
