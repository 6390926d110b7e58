package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// These say that a remote has done no work, so that the request may go elsewhere.
var (
	// ErrUnavailable is the remote's fault, and has it left alone for a while.
	ErrUnavailable = errors.New("the remote is unavailable")
	// ErrUnfit is for a request that it would never take, such as one with an option that it lacks.
	ErrUnfit = errors.New("the remote does not take the request")
)

const (
	leastPause, mostPause = 10 * time.Second, 5 * time.Minute
	// slowHead is longer than any remote that works needs for the head of a stream.
	slowHead = 5 * time.Second
	// slowAnswer is the same for most answers that come whole.
	slowAnswer = time.Minute
	// statusOverloaded is Anthropic's.
	statusOverloaded = 529
	// relayedHeader marks a request that a Rouse has sent, so that two cannot pass one back and forth.
	relayedHeader = "X-Rouse-Relayed"
)

var (
	// paths keep nothing on the remote. Any other could let a client use the operator's account for more.
	paths = []string{
		"/v1/chat/completions", "/v1/completions", "/v1/messages", "/v1/embeddings", "/v1/rerank",
		"/v1/audio/speech", "/v1/audio/transcriptions", "/v1/audio/translations", "/v1/images/generations",
	}
	requestHeaders = []string{"Content-Type", "Content-Encoding", "Accept", "Anthropic-Version", "Anthropic-Beta"}
	answerHeaders  = []string{"Content-Type", "Content-Encoding", "Content-Length", "Cache-Control"}
)

// Takes reports whether a request is of a kind that may go to a remote.
func Takes(method, path string, h http.Header) bool {
	return method == http.MethodPost && slices.Contains(paths, path) && h[relayedHeader] == nil
}

// A Request is one that Takes allows, with the client's headers.
type Request struct {
	Path   string
	Header http.Header
	// Open returns the whole body, each time that it is called.
	Open     func() (body io.ReadCloser, size int64)
	Streamed bool
}

// Call returns the head of a successful answer. Of any other, only the status
// is kept, since its text may tell of the key or of the operator's account.
func (r *Remote) Call(ctx context.Context, call Request) (*http.Response, error) {
	body, size := call.upload()
	url := r.url + strings.TrimPrefix(call.Path, "/v1")
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	req.ContentLength = size
	// The transport sends a POST again only if the remote cannot have begun on it, as after a GOAWAY.
	req.GetBody = func() (io.ReadCloser, error) {
		body, _ = call.upload()
		return io.NopCloser(body), nil
	}
	req.Header = r.header(call)

	patience := slowAnswer
	if call.Streamed {
		patience = slowHead
	}
	slow := time.AfterFunc(patience, func() { r.pause(patience + leastPause) }) // This one may be running, so it waits.
	defer slow.Stop()
	resp, err := r.transport.RoundTrip(req) // Unlike a client, it follows no redirect.
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		r.pause(leastPause)
		if body.withhold() {
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		return nil, err
	case resp.StatusCode != http.StatusOK:
		_ = resp.Body.Close()
		return nil, r.judge(resp)
	}
	// A new one is not given the trailers.
	return &http.Response{
		StatusCode:    resp.StatusCode,
		Header:        only(resp.Header, answerHeaders),
		Body:          resp.Body,
		ContentLength: resp.ContentLength,
	}, nil
}

func (r *Remote) header(call Request) http.Header {
	h := only(call.Header, requestHeaders)
	h.Set("User-Agent", "rouse")
	h.Set(relayedHeader, "1")
	switch {
	case r.apiKey == "":
	case call.Path == "/v1/messages":
		h.Set("X-Api-Key", r.apiKey)
	default:
		h.Set("Authorization", "Bearer "+r.apiKey)
	}
	return h
}

func only(from http.Header, names []string) http.Header {
	h := http.Header{}
	for _, name := range names {
		if values := from[name]; values != nil {
			h[name] = values
		}
	}
	return h
}

// judge returns the error for an answer that is no success.
func (r *Remote) judge(resp *http.Response) error {
	status := resp.StatusCode
	switch status {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity, http.StatusNotImplemented:
		return fmt.Errorf("%w: it answered %d", ErrUnfit, status)
	}

	seconds, _ := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32)
	r.pause(min(max(time.Duration(seconds)*time.Second, leastPause), mostPause))
	turnedAway := status >= http.StatusMultipleChoices && status < http.StatusInternalServerError
	if turnedAway || status == http.StatusServiceUnavailable || status == statusOverloaded {
		return fmt.Errorf("%w: it answered %d", ErrUnavailable, status)
	}
	return fmt.Errorf("the remote answered %d", status)
}

// An upload is a body that knows whether the remote can have had all of it.
type upload struct {
	from   io.Reader
	unsent atomic.Int64
}

func (call Request) upload() (*upload, int64) {
	from, size := call.Open()
	u := &upload{from: from}
	u.unsent.Store(size)
	return u, size
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	if u.unsent.Add(int64(-n)) < 0 {
		return 0, io.ErrClosedPipe
	}
	return n, err
}

// withhold reports whether some of the body is unsent. It then stays so, although the transport may go on reading.
func (u *upload) withhold() bool { return u.unsent.Swap(-1) > 0 }
