package cluster

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// GPUs are a limited supply for the pods of one namespace that request
// nvidia.com/gpu. A pod that does not fit stays Pending as Unschedulable, and
// one that does holds its GPUs until its object is gone. The methods are safe
// for concurrent use.
type GPUs struct {
	namespace    string
	nodeSelector labels.Selector

	mu     sync.Mutex
	free   int
	claims []*claim // oldest first; kept after their pods are gone
}

// A Claim is the story of one pod that asked for GPUs. The times of what has
// not happened are zero.
type Claim struct {
	App string // the pod's label "app"
	// Refused is set if the pod was ever left Pending for want of a GPU.
	Refused                       bool
	Created, Ready, Deleted, Gone time.Time
}

type claim struct {
	Claim
	pod     types.UID
	count   int
	granted chan struct{} // closed when the pod is given its GPUs
	holds   bool
}

// LimitGPUs gives count GPUs to the future pods of a namespace whose
// nodeSelector includes the given one, which may be nil. A pod draws on the
// first such supply. With none, it gets whatever it asks for.
func (c *Cluster) LimitGPUs(namespace string, nodeSelector map[string]string, count int) *GPUs {
	g := &GPUs{namespace: namespace, nodeSelector: labels.SelectorFromSet(nodeSelector), free: count}
	k := c.kubelet
	k.mu.Lock()
	defer k.mu.Unlock()
	k.supplies = append(k.supplies, g)
	return g
}

// Add adds GPUs, as a new node would.
func (g *GPUs) Add(count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.free += count
	g.grant()
}

// Claims returns a Claim for every pod, past or present, oldest first.
func (g *GPUs) Claims() []Claim {
	g.mu.Lock()
	defer g.mu.Unlock()
	claims := make([]Claim, len(g.claims))
	for i, c := range g.claims {
		claims[i] = c.Claim
	}
	return claims
}

// Refused returns the Claims of the pods that were ever left Pending.
func (g *GPUs) Refused() []Claim {
	return slices.DeleteFunc(g.Claims(), func(c Claim) bool { return !c.Refused })
}

// supplyFor returns the GPUs that a pod must compete for, or nil.
func (k *kubelet) supplyFor(pod *corev1.Pod) *GPUs {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, g := range k.supplies {
		if g.namespace == pod.Namespace && g.nodeSelector.Matches(labels.Set(pod.Spec.NodeSelector)) && gpusOf(pod) > 0 {
			return g
		}
	}
	return nil
}

func gpusOf(pod *corev1.Pod) (count int) {
	for _, container := range pod.Spec.Containers {
		request := container.Resources.Requests["nvidia.com/gpu"]
		count += int(request.Value())
	}
	return count
}

// observe takes in a change to a pod, and returns a channel that is closed once
// the pod has its GPUs. Changes must come in the API server's order: whether a
// pod fits then depends on that order alone, not on how busy the machine is.
func (g *GPUs) observe(pod *corev1.Pod, gone bool) (granted <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.IndexFunc(g.claims, func(c *claim) bool { return c.pod == pod.UID })
	if i < 0 {
		i = len(g.claims)
		g.claims = append(g.claims, &claim{Claim: Claim{App: pod.Labels["app"]}, pod: pod.UID, count: gpusOf(pod), granted: make(chan struct{})})
	}
	c, now := g.claims[i], time.Now()
	mark := func(at *time.Time, happened bool) {
		if happened && at.IsZero() {
			*at = now
		}
	}
	mark(&c.Created, true)
	mark(&c.Ready, isReady(pod))
	mark(&c.Deleted, gone || pod.DeletionTimestamp != nil)
	mark(&c.Gone, gone)
	if gone && c.holds {
		g.free, c.holds = g.free+c.count, false
	}
	g.grant()
	return c.granted
}

func (g *GPUs) grant() {
	for _, c := range g.claims {
		switch {
		case c.holds || !c.Deleted.IsZero():
		case c.count <= g.free:
			g.free, c.holds = g.free-c.count, true
			close(c.granted)
		default:
			c.Refused = true
		}
	}
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func unschedulableStatus() corev1.PodStatus {
	return corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type:    corev1.PodScheduled,
		Status:  corev1.ConditionFalse,
		Reason:  corev1.PodReasonUnschedulable,
		Message: "0/1 nodes are available: 1 Insufficient nvidia.com/gpu.",
	}}}
}
