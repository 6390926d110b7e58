// Package park has model servers free their GPU and take it back, while they keep running.
package park

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/podclient"
)

const (
	askTimeout = 5 * time.Second
	// confirmInterval paces the questions to a server that has answered a call before it is done.
	confirmInterval = 10 * time.Millisecond
	maxAnswer       = 1 << 20
)

// A Server is one replica, and how to park it.
type Server struct {
	Addr   string
	Method model.ParkMethod
	Model  string // The name that it knows its model by.
}

// ServerAt returns the server of a model at an address.
func ServerAt(addr string, s *model.Settings) Server {
	return Server{addr, s.Park, cmp.Or(s.ServedName, s.Model)}
}

// An UnsupportedError says what a server lacks to be parked.
type UnsupportedError string

func (e UnsupportedError) Error() string { return string(e) }

// A Client calls servers.
type Client struct{ Pods *podclient.Client }

// An engine is one kind of server's calls. Each is harmless to repeat.
type engine interface {
	asleep(ctx context.Context) (bool, error)
	sleep(ctx context.Context) error
	wake(ctx context.Context) error
}

func (c *Client) engine(s Server) engine {
	switch s.Method {
	case model.ParkOllama:
		return ollama{caller{c, s.Addr}, s.Model}
	case model.ParkVLLM:
		return vllm{caller{c, s.Addr}}
	}
	panic(fmt.Sprintf("no calls are known for park: %q", s.Method)) // The settings allow no other.
}

// Asleep asks a server whether it is parked. Its readiness does not tell.
func (c *Client) Asleep(ctx context.Context, s Server) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return c.engine(s).asleep(ctx)
}

// Park returns once the server says that it is asleep. It must have no request open.
// After an error it may be in any state, and may yet change it.
func (c *Client) Park(ctx context.Context, s Server) error {
	e := c.engine(s)
	if err := e.sleep(ctx); err != nil {
		return err
	}
	return confirm(ctx, e, true)
}

// Unpark returns once the server says that it is awake.
func (c *Client) Unpark(ctx context.Context, s Server) error {
	e := c.engine(s)
	if err := e.wake(ctx); err != nil {
		return err
	}
	return confirm(ctx, e, false)
}

func confirm(ctx context.Context, e engine, want bool) error {
	for pause := confirmInterval; ; pause = min(pause+pause/4, time.Second) {
		if asleep, err := e.asleep(ctx); err != nil || asleep == want {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the server took the call, but its state has not changed: %w", ctx.Err())
		case <-time.After(pause):
		}
	}
}

type caller struct {
	*Client
	addr string
}

// A refusal is an answer that was not the one asked for. Its text leaves out the
// body, which is the server's own and may say anything.
type refusal struct {
	call   string
	status int
}

func (r refusal) Error() string { return fmt.Sprintf("%s got the status %d", r.call, r.status) }

// get asks a question that every server of its kind can answer. It returns absent if
// the server is well, but has no such route.
func (c caller) get(ctx context.Context, path string, answer any, absent UnsupportedError) error {
	err := c.call(ctx, http.MethodGet, path, nil, answer)
	switch r, refused := errors.AsType[refusal](err); {
	case !refused, r.status == http.StatusTooManyRequests:
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		return UnsupportedError(r.Error() + ", and Rouse sends no key; let it reach that route without one")
	case r.status < http.StatusInternalServerError, r.status == http.StatusNotImplemented:
		return absent
	}
	return err
}

// call sends request as JSON and decodes into answer. Either may be nil.
func (c caller) call(ctx context.Context, method, path string, request, answer any) error {
	call := podclient.Call{Method: method, Addr: c.addr, Path: path}
	if request != nil {
		var err error
		if call.JSON, err = json.Marshal(request); err != nil {
			return err
		}
	}
	status, data, err := c.Pods.Fetch(ctx, call, maxAnswer)
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	if status != http.StatusOK || answer != nil && json.Unmarshal(data, answer) != nil {
		return refusal{method + " " + path, status}
	}
	return nil
}
