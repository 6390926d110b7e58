package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/model"
)

// This file has single calls, whose errors say which right is lacking.

// CallTimeout bounds a single call.
const CallTimeout = 20 * time.Second

// Get returns one object.
func Get[T any](ctx context.Context, c *Client, r Resource, namespace, name string) (*T, error) {
	object := new(T)
	return object, c.decode(ctx, r.In(c.REST.Get(), namespace).Name(name), Right{"get", r, namespace}, object)
}

// List returns the objects that a label selector matches, in a namespace or,
// if that is empty, in all.
func List[T any](ctx context.Context, c *Client, r Resource, namespace, selector string) ([]T, error) {
	var all []T
	for next := ""; ; {
		var page struct {
			Metadata struct{ Continue string }
			Items    []T
		}
		req := r.In(c.REST.Get(), namespace).Param("labelSelector", selector).
			Param("limit", "500").Param("continue", next)
		if err := c.decode(ctx, req, Right{"list", r, namespace}, &page); err != nil {
			return nil, err
		}
		if all, next = append(all, page.Items...), page.Metadata.Continue; next == "" {
			return all, nil
		}
	}
}

// Proxy has the API server GET a path from a pod.
func (c *Client) Proxy(ctx context.Context, namespace, pod string, port int32, path string) ([]byte, error) {
	proxy := Pods.Sub("proxy")
	req := proxy.In(c.REST.Get(), namespace).Name(fmt.Sprint(pod, ":", port)).Suffix(path).MaxRetries(0)
	return c.do(ctx, req, Right{"get", proxy, namespace})
}

// Annotate sets annotations of an object, and removes those that are nil.
func (c *Client) Annotate(ctx context.Context, r Resource, ref model.Ref, annotations map[string]*string) error {
	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Annotations = annotations
	body, err := json.Marshal(patch)
	if err == nil {
		req := r.In(c.REST.Patch(types.MergePatchType), ref.Namespace).Name(ref.Name).Body(body)
		_, err = c.do(ctx, req, Right{"patch", r, ref.Namespace})
	}
	return err
}

func (c *Client) decode(ctx context.Context, req *rest.Request, needs Right, into any) error {
	body, err := c.do(ctx, req, needs)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("cannot read the cluster's %s: %w", needs.Resource, err)
	}
	return nil
}

func (c *Client) do(ctx context.Context, req *rest.Request, needs Right) ([]byte, error) {
	if err := req.Error(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	result := req.Do(ctx)
	switch err := result.Error(); {
	case err == nil:
		return result.Raw()
	case apierrors.IsForbidden(err):
		return nil, &DeniedError{needs}
	case apierrors.IsUnauthorized(err):
		return nil, fmt.Errorf("the cluster at %s does not accept your credentials; log in again", c.host)
	case errors.As(err, new(*apierrors.StatusError)):
		return nil, oneLine{err}
	default:
		return nil, fmt.Errorf("cannot reach the cluster at %s: %w", c.host, oneLine{cmp.Or(errors.Unwrap(err), err)})
	}
}

// oneLine keeps an error that quotes a server from passing for several.
type oneLine struct{ error }

func (e oneLine) Error() string { return strings.Join(strings.Fields(e.error.Error()), " ") }

func (e oneLine) Unwrap() error { return e.error }
