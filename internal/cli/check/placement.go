package check

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	// NVIDIA's GPU feature discovery sets these labels. The count is of physical cards.
	cardCountLabel = "nvidia.com/gpu.count"
	sharingLabel   = "nvidia.com/gpu.sharing-strategy"
	// HAMi records a pod's cards in the first annotation. A user may choose them with the second.
	hamiAllocated = "hami.io/vgpu-devices-allocated"
	hamiChosen    = "nvidia.com/use-gpuuuid"
)

var cardID = regexp.MustCompile(`GPU-[0-9a-fA-F-]+`)

// A placement is what the API shows of where a workload's pods get their GPU.
type placement struct {
	name                 string
	claims, cards, nodes []string
	// soleCard is set if its one node has one card, which takes several pods.
	soleCard bool
	// alone says why it seems to get a card of its own, if it does.
	alone string
}

// place works out a placement. pods are those of the namespace; they and nodes are nil if unknown.
func place(s *scaledObject, n *namespaceObjects, pods []corev1.Pod, nodes []corev1.Node) placement {
	p := placement{name: s.Name}
	_, template := n.podOf(s.Spec.ScaleTargetRef.WithDefaults())
	if template == nil {
		return p
	}
	spec := &template.Spec
	for _, claim := range spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			p.claims = append(p.claims, s.Namespace+"/"+*claim.ResourceClaimName)
		}
	}
	for _, pod := range pods {
		if own := labels.SelectorFromValidatedSet(template.Labels).Matches(labels.Set(pod.Labels)); own && pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodFailed {
			p.nodes, p.cards = append(p.nodes, pod.Spec.NodeName), append(p.cards, cardID.FindAllString(pod.Annotations[hamiAllocated], -1)...)
		}
	}
	if p.cards == nil {
		p.cards = cardID.FindAllString(template.Annotations[hamiChosen], -1)
	}
	switch {
	case slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool { return gpuUnits(c.Resources.Limits) > 0 }):
		p.findNode(spec, nodes)
	case p.claims == nil && spec.ResourceClaims != nil:
		p.alone = "each pod of " + p.name + " gets a claim of its own"
	}
	return p
}

// gpuUnits counts what a device plugin offers as GPUs: whole cards, or turns on one.
func gpuUnits(resources corev1.ResourceList) (n int64) {
	for name, quantity := range resources {
		if strings.HasSuffix(strings.TrimSuffix(string(name), ".shared"), "/gpu") {
			n += quantity.Value()
		}
	}
	return n
}

// findNode is for pods that get their GPU from a device plugin.
func (p *placement) findNode(spec *corev1.PodSpec, all []corev1.Node) {
	if p.nodes == nil && spec.NodeName != "" {
		p.nodes = []string{spec.NodeName}
	}
	nodes := slices.DeleteFunc(slices.Clone(all), func(node corev1.Node) bool {
		if p.nodes != nil {
			return !slices.Contains(p.nodes, node.Name)
		}
		return gpuUnits(node.Status.Allocatable) == 0 || !labels.SelectorFromValidatedSet(spec.NodeSelector).Matches(labels.Set(node.Labels))
	})
	switch host := spec.NodeSelector[corev1.LabelHostname]; {
	case len(nodes) == 1:
		p.readNode(&nodes[0])
	case p.nodes != nil, p.cards != nil, spec.Affinity != nil:
	case host != "":
		p.nodes = []string{host}
	case len(nodes) > 1:
		p.alone = fmt.Sprintf("%s may run on any of %d nodes", p.name, len(nodes))
	case len(spec.NodeSelector) == 0:
		p.alone = p.name + " asks for any GPU of any node"
	}
}

func (p *placement) readNode(node *corev1.Node) {
	p.nodes = []string{node.Name}
	cards, _ := strconv.ParseInt(node.Labels[cardCountLabel], 10, 64)
	switch units := gpuUnits(node.Status.Allocatable); {
	case node.Labels[sharingLabel] == "mps":
		p.alone = fmt.Sprintf("the node %s uses MPS, which gives each pod a fixed part of a card", node.Name)
	case units > 0 && units <= max(cards, 1):
		p.alone = fmt.Sprintf("the node %s gives each GPU to one pod", node.Name)
	case cards > 1 && p.cards == nil:
		p.alone = fmt.Sprintf("%s may get any of the %d cards of the node %s", p.name, cards, node.Name)
	default:
		p.soleCard = cards == 1
	}
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(id string) bool { return slices.Contains(b, id) })
}

// whyApart returns the first sign that the workloads do not share a card, or "".
func whyApart(all []placement) string {
	differ := func(a, b []string) bool { return a != nil && b != nil && !overlap(a, b) }
	for i, a := range all {
		if a.alone != "" {
			return a.alone
		}
		for _, b := range all[:i] {
			switch {
			case differ(a.claims, b.claims):
				return fmt.Sprintf("%s names the claim %s, and %s names %s", b.name, b.claims[0], a.name, a.claims[0])
			case differ(a.nodes, b.nodes):
				return fmt.Sprintf("%s is on the node %s, and %s on %s", b.name, b.nodes[0], a.name, a.nodes[0])
			case differ(a.cards, b.cards):
				return fmt.Sprintf("%s has the card %s, and %s has %s", b.name, b.cards[0], a.name, a.cards[0])
			}
		}
	}
	return ""
}

// together reports whether the workloads are seen to share a card.
func together(all []placement) bool {
	a := all[0]
	return !slices.ContainsFunc(all[1:], func(b placement) bool {
		return !overlap(a.claims, b.claims) && !overlap(a.cards, b.cards) && (!a.soleCard || !overlap(a.nodes, b.nodes))
	})
}
