package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const callTimeout = 20 * time.Second

// A Client talks to one cluster.
type Client struct {
	// Namespace is that of the kubeconfig's context.
	Namespace string

	rest *rest.RESTClient
	host string
}

// Connect finds a cluster by kubectl's rules. Either argument may be empty.
func Connect(kubeconfig, contextName, userAgent string) (*Client, error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules(kubeconfig), &clientcmd.ConfigOverrides{CurrentContext: contextName})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster found: set KUBECONFIG, or give --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	config = dynamic.ConfigFor(config)
	config.UserAgent, config.Timeout, config.QPS, config.WarningHandler = userAgent, callTimeout, -1, rest.NoWarnings{}
	c := &Client{host: config.Host}
	if c.Namespace, _, err = loader.Namespace(); err == nil {
		c.rest, err = rest.UnversionedRESTClientFor(config)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return c, nil
}

// Contexts returns the names of those in a kubeconfig.
func Contexts(kubeconfig string) []string {
	config, err := rules(kubeconfig).Load()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(config.Contexts))
}

func rules(kubeconfig string) *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = kubeconfig, nil, false
	return rules
}

// Get returns one object.
func Get[T any](ctx context.Context, c *Client, r Resource, namespace, name string) (*T, error) {
	object := new(T)
	return object, c.decode(ctx, r.in(c.rest.Get(), namespace).Name(name), Right{"get", r, namespace}, object)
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
		req := r.in(c.rest.Get(), namespace).Param("labelSelector", selector).Param("limit", "500").Param("continue", next)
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
	req := proxy.in(c.rest.Get(), namespace).Name(fmt.Sprint(pod, ":", port)).Suffix(path).MaxRetries(0)
	return c.do(ctx, req, Right{"get", proxy, namespace})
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
