// Package kube has the Client of the Kubernetes API server, and its single calls. Each
// longer job has a package below: watch fills the catalog, write changes workloads,
// lease elects and stores, and events records.
package kube

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/dynamic"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNoCluster means that there is neither a kubeconfig nor a pod's service account.
var ErrNoCluster = errors.New("no cluster found")

// ElectionTimeout bounds each call of an election.
const ElectionTimeout = 2 * time.Second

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

	REST    *rest.RESTClient
	Dynamic dynamic.Interface
	Leases  coordinationv1.LeasesGetter
	// Election is Leases with a timeout, which client-go's campaign lacks.
	Election coordinationv1.LeasesGetter

	host string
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
		c, err = NewClient(config, namespace)
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return c, nil
}

// NewClient returns a client for a cluster that has been found.
func NewClient(config *rest.Config, namespace string) (*Client, error) {
	// The API server shares itself out fairly. A limit here would only let a
	// long list of calls delay a wake.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	connections, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{Namespace: namespace, host: config.Host}
	if c.REST, err = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), connections); err != nil {
		return nil, err
	}
	if c.Dynamic, err = dynamic.NewForConfigAndClient(config, connections); err != nil {
		return nil, err
	}
	if c.Leases, err = coordinationv1.NewForConfigAndClient(config, connections); err != nil {
		return nil, err
	}
	hasty := &http.Client{Transport: connections.Transport, Timeout: ElectionTimeout}
	c.Election, err = coordinationv1.NewForConfigAndClient(config, hasty)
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
