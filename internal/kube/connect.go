// Package kube is all that speaks to the Kubernetes API server, over one Client:
// the Source that fills the catalog, the DirectScaler, the EventRecorder, the
// LeaseStore, and the command line's single calls.
package kube

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"k8s.io/client-go/dynamic"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNoCluster means that there is neither a kubeconfig nor a pod's service account.
var ErrNoCluster = errors.New("no cluster found")

// Options say how to find a cluster. All may be empty.
type Options struct {
	Kubeconfig, Context string
	// PreferPod puts the pod's service account ahead of $KUBECONFIG and the
	// home directory, as a server wants. It does not override Kubeconfig.
	PreferPod bool
	UserAgent string
}

// A Client talks to one cluster, over one pool of connections.
type Client struct {
	// Namespace is that of the kubeconfig's context.
	Namespace string

	host    string
	rest    *rest.RESTClient
	dynamic dynamic.Interface
	leases  coordinationv1.LeasesGetter
	// election is leases with a timeout, which client-go's campaign lacks.
	election coordinationv1.LeasesGetter
}

// Connect finds a cluster by kubectl's rules.
func Connect(o Options) (*Client, error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loadingRules(o.Kubeconfig), &clientcmd.ConfigOverrides{CurrentContext: o.Context})
	var config *rest.Config
	var namespace string
	err := rest.ErrNotInCluster
	if o.PreferPod && o.Kubeconfig == "" {
		if config, err = rest.InClusterConfig(); err != nil && !errors.Is(err, rest.ErrNotInCluster) {
			return nil, fmt.Errorf("cannot use the pod's service account: %w", err)
		}
	}
	if errors.Is(err, rest.ErrNotInCluster) {
		if config, err = loader.ClientConfig(); err == nil {
			namespace, _, err = loader.Namespace()
		}
	}
	var c *Client
	if err == nil {
		config.UserAgent = o.UserAgent
		c, err = newClient(config, namespace)
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return c, nil
}

func newClient(config *rest.Config, namespace string) (*Client, error) {
	// The API server shares itself out fairly. A limit here would only let a
	// long list of calls delay a wake.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	connections, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{Namespace: namespace, host: config.Host}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), connections); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, connections); err != nil {
		return nil, err
	}
	if c.leases, err = coordinationv1.NewForConfigAndClient(config, connections); err != nil {
		return nil, err
	}
	c.election, err = coordinationv1.NewForConfigAndClient(config, &http.Client{Transport: connections.Transport, Timeout: renewDeadline / 2})
	return c, err
}

// Contexts returns the names of those in a kubeconfig.
func Contexts(kubeconfig string) []string {
	config, err := loadingRules(kubeconfig).Load()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(config.Contexts))
}

func loadingRules(kubeconfig string) *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = kubeconfig, nil, false
	return rules
}
