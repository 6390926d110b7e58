package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

const nodeName = "fake-node"

// A kubelet stands in for the scheduler and for the one node's kubelet.
type kubelet struct {
	pods, services dynamic.NamespaceableResourceInterface

	log *slog.Logger
	dir string // for the output of real commands

	workers map[types.UID]*podWorker // used by the follower's goroutine alone
	running sync.WaitGroup

	mu       sync.Mutex
	servers  map[app][]*fakemodel.Server // kept after their pods are gone
	supplies []*GPUs
	cards    map[string]*fakemodel.Card // by namespace
}

// An app is the pods of one namespace that share the label "app".
type app struct{ namespace, name string }

func (c *Cluster) startKubelet(ctx context.Context) error {
	// The EndpointSlice controller leaves out pods whose Node it cannot find.
	_, err := create(ctx, c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("nodes")), &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: nodeName},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	})
	if err != nil {
		return fmt.Errorf("create node: %w", err)
	}
	logFile, err := os.Create(c.path("kubelet.log"))
	if err != nil {
		return err
	}
	k := &kubelet{
		pods:     c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")),
		services: c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("services")),
		log:      slog.New(slog.NewTextHandler(logFile, nil)),
		dir:      c.dir,
		workers:  make(map[types.UID]*podWorker),
		servers:  make(map[app][]*fakemodel.Server),
		cards:    make(map[string]*fakemodel.Card),
	}
	c.kubelet = k
	c.background.Go(func() {
		k.run(c.lifetime)
		_ = logFile.Close()
	})
	return nil
}

// run returns when ctx has ended and every pod has been killed.
func (k *kubelet) run(ctx context.Context) {
	f := &follower{
		resource: k.pods,
		selector: "metadata.namespace!=rouse",
		handle:   func(obj *unstructured.Unstructured, gone bool) { k.observe(ctx, obj, gone) },
	}
	f.run(ctx)
	k.running.Wait()
}

// observe hands a pod's change to its worker. It never blocks.
func (k *kubelet) observe(ctx context.Context, obj *unstructured.Unstructured, gone bool) {
	pod, err := decode[corev1.Pod](obj)
	if err != nil {
		k.log.Error("cannot decode pod", "pod", obj.GetNamespace()+"/"+obj.GetName(), "error", err)
		return
	}
	var granted <-chan struct{}
	if gpus := k.supplyFor(pod); gpus != nil {
		granted = gpus.observe(pod, gone)
	}
	w, known := k.workers[pod.UID]
	if gone {
		if known {
			w.kill()
			delete(k.workers, pod.UID)
		}
		return
	}
	if !known {
		w = k.startWorker(ctx, pod, granted)
		k.workers[pod.UID] = w
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		w.terminate(deletion{grace: seconds(*grace)})
	}
}

func (k *kubelet) remember(pod *corev1.Pod, server *fakemodel.Server) {
	k.mu.Lock()
	defer k.mu.Unlock()
	key := app{pod.Namespace, pod.Labels["app"]}
	k.servers[key] = append(k.servers[key], server)
}

func (k *kubelet) card(namespace string) *fakemodel.Card {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.cards[namespace] == nil {
		k.cards[namespace] = new(fakemodel.Card)
	}
	return k.cards[namespace]
}

// Card returns the one GPU that a namespace's pods with sleep mode share.
func (c *Cluster) Card(namespace string) *fakemodel.Card { return c.kubelet.card(namespace) }

// Server returns that of the newest pod with the label app=name. There must have been one.
func (c *Cluster) Server(namespace, name string) *fakemodel.Server {
	k := c.kubelet
	k.mu.Lock()
	defer k.mu.Unlock()
	servers := k.servers[app{namespace, name}]
	return servers[len(servers)-1]
}

// PodStats returns the counts of every pod, past or present, that has the
// label app=name, in the order in which they started.
func (c *Cluster) PodStats(namespace, name string) []fakemodel.Stats {
	k := c.kubelet
	k.mu.Lock()
	defer k.mu.Unlock()
	var stats []fakemodel.Stats
	for _, server := range k.servers[app{namespace, name}] {
		stats = append(stats, server.Stats())
	}
	return stats
}

// Stats returns the sum of PodStats. The pods' peaks need not have coincided,
// so its PeakOpen is an upper bound.
func (c *Cluster) Stats(namespace, name string) fakemodel.Stats {
	var sum fakemodel.Stats
	for _, pod := range c.PodStats(namespace, name) {
		sum.Started += pod.Started
		sum.Completed += pod.Completed
		sum.Cancelled += pod.Cancelled
		sum.Open += pod.Open
		sum.PeakOpen += pod.PeakOpen
	}
	return sum
}
