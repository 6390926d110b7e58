// Package cluster runs a real Kubernetes control plane and a real KEDA as
// local processes, for tests and benchmarks. Only the scheduler and the kubelet
// are stand-ins: a pod is a [fakemodel.Server], unless it asks to be real.
//
// It needs Linux, the programs that test/setup.sh installs, and the network
// namespace that test/isolate.sh makes. There is no cluster DNS and no
// kube-proxy, so Services cannot be dialled; [Service] stands in for one.
//
// A pod serves on its first container's first port, or else on 8000, under the
// name in that container's --served-model-name argument. Pods in the namespace
// "rouse" are never scheduled, so that Rouse's own manifests can be applied
// while its programs are started with [Cluster.Run]. These pod annotations,
// each prefixed with "fake.rouse.test/", set the rest of [fakemodel.Config]:
//
//	load-time        a duration
//	engine           vllm, llama.cpp, ollama or triton
//	max-concurrency  an integer
//	tokens           an integer
//	token-interval   a duration
//	ready-delay      how long after the load the pod turns Ready; negative for before
//	park-time        gives it sleep mode, this long each way, and all of [Cluster.Card] while awake
//	fault            why it never starts: slow-pull, bad-image, crash, out-of-memory or no-node
//
// A deleted pod waits as its preStop hook would, within its grace period, and then
// drops its requests. One deleted by force drops them at once, like a crash.
// GPUs are unlimited, but for [Cluster.LimitGPUs].
//
// With the annotation fake.rouse.test/real: "true", a pod's first container runs
// its command in a network namespace of its own, with its hooks, probes, grace
// period and restarts. It has this machine's files and no volumes. llama-server
// and ollama are on its PATH, and are the default commands of their images.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Options configures a cluster. The zero value is ready to use.
type Options struct {
	// Dir receives credentials and logs, and is kept after Close. If it is
	// empty, a temporary directory is used and removed.
	Dir string
	// HPASync is the period of the HPA controller. Zero means one second, where
	// Kubernetes' own default is 15.
	HPASync time.Duration
	// KEDAArgs are further flags for KEDA's operator.
	KEDAArgs []string
}

// A Cluster is a running cluster. Its methods are safe for concurrent use,
// except that StopAPIServer and StartAPIServer must not overlap.
type Cluster struct {
	// Dynamic is a client with every permission and no rate limit.
	Dynamic dynamic.Interface

	dir     string
	scratch string // removed by Close
	tools   tools
	ca      *authority
	admin   *rest.Config
	kubelet *kubelet
	tokens  atomic.Int64 // service account tokens issued

	apiServer     *Process
	apiServerArgs []string

	lifetime   context.Context // ends at Close
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu        sync.Mutex
	processes []*Process
	runs      map[string]int // how often each name was given to Run
}

// Start returns a cluster in which KEDA is ready to scale. The context limits
// only the start; the cluster runs until Close.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if err := checkIsolated(); err != nil {
		return nil, err
	}
	tools, err := findTools()
	if err != nil {
		return nil, err
	}
	c := &Cluster{tools: tools, runs: make(map[string]int)}
	c.lifetime, c.cancel = context.WithCancel(context.Background())
	if err := c.start(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start cluster: %w", err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) (err error) {
	if c.scratch, err = os.MkdirTemp("", "rouse-cluster-"); err != nil {
		return err
	}
	if c.dir, err = filepath.Abs(cmp.Or(opts.Dir, c.scratch)); err != nil {
		return err
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	if c.ca, err = newAuthority(); err != nil {
		return err
	}
	if err := c.startAPI(ctx); err != nil {
		return err
	}
	// The garbage collector is slow to learn of kinds that appear after it
	// starts, and until it does, a deleted ScaledObject leaves its HPA behind.
	if err := c.installKEDA(ctx); err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return c.startControllers(ctx, cmp.Or(opts.HPASync, time.Second)) })
	g.Go(func() error { return c.startKEDA(ctx, opts.KEDAArgs) })
	g.Go(func() error { return c.startKubelet(ctx) })
	return g.Wait()
}

// Dir returns the directory that holds the logs.
func (c *Cluster) Dir() string { return c.dir }

// Close kills every pod and process, those started by Run included, and waits
// until they are gone. It may be called more than once.
func (c *Cluster) Close() error {
	c.mu.Lock()
	c.cancel()
	processes := c.processes
	c.mu.Unlock()

	c.background.Wait()
	for _, p := range slices.Backward(processes) {
		p.Kill()
	}
	return os.RemoveAll(c.scratch)
}

func (c *Cluster) path(elem ...string) string {
	return filepath.Join(c.dir, filepath.Join(elem...))
}
