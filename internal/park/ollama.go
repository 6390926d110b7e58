package park

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// An ollama is asleep while it has no model loaded. That includes one that has just started.
type ollama struct {
	caller
	model string
}

type keepAlive struct {
	Model string `json:"model"`
	// Seconds is zero to unload the model, and negative to keep it for good.
	Seconds int `json:"keep_alive"`
}

// list returns the names at /api/ps or /api/tags.
func (o ollama) list(ctx context.Context, path string) (names []string, err error) {
	var answer struct{ Models []struct{ Name string } }
	if err := o.get(ctx, path, &answer, UnsupportedError("its server has no "+path+", so it is not Ollama")); err != nil {
		return nil, err
	}
	for _, m := range answer.Models {
		names = append(names, m.Name)
	}
	return names, nil
}

func (o ollama) asleep(ctx context.Context) (bool, error) {
	if loaded, err := o.list(ctx, "/api/ps"); err != nil || loaded != nil {
		return false, err
	}
	// Clients should hear of a missing model from Ollama, and not wait for it to load.
	stored, err := o.list(ctx, "/api/tags")
	if err == nil && !slices.ContainsFunc(stored, o.isModel) {
		err = UnsupportedError(fmt.Sprintf("its server has no model %q; pull it, or set servedName", o.model))
	}
	return err == nil, err
}

func (o ollama) isModel(name string) bool {
	return strings.EqualFold(name, o.model) || strings.EqualFold(name, model.ToggleLatest(o.model))
}

// sleep unloads every model, since requests for aliases may have loaded others.
func (o ollama) sleep(ctx context.Context) error {
	loaded, err := o.list(ctx, "/api/ps")
	for _, name := range loaded {
		err = errors.Join(err, o.call(ctx, http.MethodPost, "/api/generate", keepAlive{name, 0}, nil))
	}
	return err
}

func (o ollama) wake(ctx context.Context) error {
	err := o.call(ctx, http.MethodPost, "/api/generate", keepAlive{o.model, -1}, nil)
	if r, ok := errors.AsType[refusal](err); ok && r.status == http.StatusBadRequest { // It is an embedding model.
		return o.call(ctx, http.MethodPost, "/api/embed", keepAlive{o.model, -1}, nil)
	}
	return err
}
