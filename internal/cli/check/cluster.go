package check

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/cli/container"
	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

var wholeCluster = Place{Name: "cluster"}

// A clusterCheck is the state of one run of Cluster.
type clusterCheck struct {
	*Report
	client *kube.Client
	// failure is the first API error other than a denial. It makes the report invalid.
	failure error
	// These cache API calls that many models would repeat.
	scales    map[scaledobject.Target]kube.Resource
	addresses map[string]bool
}

// Cluster checks KEDA, Rouse and the models of q.Near: all models if that is
// empty, or is Rouse's own namespace and has none. It only reads.
func Cluster(ctx context.Context, c *kube.Client, q installed.Query) (*Report, error) {
	cc := &clusterCheck{Report: &Report{}, client: c, scales: map[scaledobject.Target]kube.Resource{}, addresses: map[string]bool{}}
	keda, err := c.Served(ctx, scaledobject.APIVersion)
	if err != nil {
		return nil, err
	}
	installs := cc.findInstalls(ctx, q)
	var ours []*scaledObject
	if !slices.ContainsFunc(keda, func(r metav1.APIResource) bool { return r.Name == kube.ScaledObjects.Name }) {
		cc.add(Error, wholeCluster, "KEDA is not installed: the cluster has no kind ScaledObject", "install it, as https://keda.sh/docs/latest/deploy says")
	} else {
		cc.checkMetricsAPI(ctx)
		if ours, err = cc.checkModels(ctx, q.Namespace, installs); err != nil {
			return nil, err
		}
	}
	for _, rouse := range installs {
		cc.checkInstall(ctx, rouse, ours)
	}
	return cc.Report, cc.failure
}

// ok reports whether an API call succeeded. If the call was denied, it adds a note
// that says what was not checked.
func (cc *clusterCheck) ok(err error, unchecked string) bool {
	if kube.IsDenied(err) {
		cc.add(Note, wholeCluster, fmt.Sprintf("not checked: %s, as %v", unchecked, err), "run this as someone who may")
	} else if cc.failure == nil {
		cc.failure = err
	}
	return err == nil
}

func (cc *clusterCheck) findInstalls(ctx context.Context, q installed.Query) []*installed.Install {
	installs, err := installed.Find(ctx, cc.client, q)
	if errors.Is(err, installed.ErrNotFound) {
		cc.add(Error, wholeCluster, err.Error(), "install Rouse; if it is installed, see why its Deployments have no pods")
	} else if cc.ok(err, "Rouse's own pods, flags and rights") {
		return installs
	}
	return []*installed.Install{installed.Default(err)}
}

func (cc *clusterCheck) checkMetricsAPI(ctx context.Context) {
	switch served, err := cc.client.Served(ctx, "external.metrics.k8s.io/v1beta1"); {
	case err == nil && len(served) == 0, apierrors.IsServiceUnavailable(err):
		cc.add(Error, wholeCluster, "KEDA's metrics server does not answer, so no model can grow past one replica",
			"see why with: kubectl describe apiservice v1beta1.external.metrics.k8s.io")
	default:
		cc.ok(err, "KEDA's metrics server")
	}
}

func (cc *clusterCheck) checkModels(ctx context.Context, namespace string, installs []*installed.Install) ([]*scaledObject, error) {
	list := func() ([]scaledobject.Object, error) {
		return kube.List[scaledobject.Object](ctx, cc.client, kube.ScaledObjects, namespace, "")
	}
	objects, err := list()
	if err == nil && len(objects) == 0 && namespace == installs[0].Namespace {
		namespace = ""
		objects, err = list()
	}
	if kube.IsDenied(err) && namespace == "" {
		namespace = cc.client.Namespace
		cc.ok(err, "the namespaces other than "+namespace)
		objects, err = list()
	}
	if err != nil {
		return nil, err
	}

	all, listed := namespaces{}, map[string]bool{}
	related := func(namespace string) *namespaceObjects {
		if !listed[namespace] {
			listed[namespace] = true
			cc.listObjects(ctx, namespace, all.of(namespace))
		}
		return all.of(namespace)
	}
	var subjects []*scaledObject
	for i := range objects {
		o := &objects[i]
		s := &scaledObject{Object: o, at: func(...string) Place { return Place{Name: "scaledobject " + o.Ref().String()} }}
		n := all.of(o.Namespace)
		subjects, n.scaledObjects = append(subjects, s), append(n.scaledObjects, s)
		if slices.ContainsFunc(o.Spec.Triggers, func(t scaledobject.Trigger) bool { return t.IsExternal() && model.IsKServe(t.Metadata) }) {
			s.inheritInferenceService(related(o.Namespace))
		}
	}
	ours := cc.checkTriggers(subjects, installs)
	if cc.Models == 0 && namespace != "" {
		cc.add(Warning, wholeCluster, "the namespace "+namespace+" has no ScaledObject for Rouse", `name another with -n, or make one with "rouse init DEPLOYMENT"`)
	}
	for _, s := range ours {
		n := related(s.Namespace)
		cc.inferServiceFromSlices(ctx, s, n)
		cc.checkRelatedObjects(s, n)
		cc.readStatefulSet(ctx, s, n)
		cc.checkStopping(s, n, fromCluster)
		cc.checkParkedServer(s, n, container.ConfigMapsIn(ctx, cc.client, s.Namespace))
		cc.checkScale(ctx, s)
		cc.checkAddress(ctx, s)
		cc.checkConditions(s)
	}
	cc.checkCardsInCluster(ctx, ours, all)
	return ours, nil
}

// checkCardsInCluster reads nodes and pods only if a model parks, and does without those that it may not read.
func (cc *clusterCheck) checkCardsInCluster(ctx context.Context, subjects []*scaledObject, all namespaces) {
	nodes := sync.OnceValue(func() []corev1.Node {
		nodes, err := kube.List[corev1.Node](ctx, cc.client, kube.Nodes, "", "")
		cc.ok(err, "how the nodes share their GPUs")
		return nodes
	})
	pods := map[string][]corev1.Pod{}
	cc.checkCards(subjects, func(s *scaledObject) placement {
		if _, listed := pods[s.Namespace]; !listed {
			var err error
			pods[s.Namespace], err = kube.List[corev1.Pod](ctx, cc.client, kube.Pods, s.Namespace, "")
			cc.ok(err, "where the pods run")
		}
		return place(s, all.of(s.Namespace), pods[s.Namespace], nodes())
	})
}

func (cc *clusterCheck) listObjects(ctx context.Context, namespace string, n *namespaceObjects) {
	var err error
	n.deployments, err = kube.List[appsv1.Deployment](ctx, cc.client, kube.Deployments, namespace, "")
	n.allDeployments = cc.ok(err, "the workloads")
	n.services, err = kube.List[corev1.Service](ctx, cc.client, kube.Services, namespace, "")
	n.allServices = cc.ok(err, "the Services")
	n.hpas, err = kube.List[autoscalingv1.HorizontalPodAutoscaler](ctx, cc.client, kube.HPAs, namespace, "")
	cc.ok(err, "whether an HPA scales the same workload")
}

// readStatefulSet adds the target to n, if it is one. checkScale reports one that is missing.
func (cc *clusterCheck) readStatefulSet(ctx context.Context, s *scaledObject, n *namespaceObjects) {
	if target := s.Spec.ScaleTargetRef; isStatefulSet(target) {
		set, err := kube.Get[appsv1.StatefulSet](ctx, cc.client, kube.StatefulSets, s.Namespace, target.Name)
		if !apierrors.IsNotFound(err) && cc.ok(err, "how the StatefulSets' pods stop") {
			n.statefulSets = append(n.statefulSets, *set)
		}
	}
}

// inferServiceFromSlices adds a stand-in Service for EndpointSlices that have none.
// Rouse needs only the slices, so the missing Service is no error.
func (cc *clusterCheck) inferServiceFromSlices(ctx context.Context, s *scaledObject, n *namespaceObjects) {
	name := s.reading.Settings.Service
	if !n.allServices || slices.ContainsFunc(n.services, func(svc corev1.Service) bool { return svc.Name == name }) {
		return
	}
	parts, _ := kube.List[corev1.ServiceSpec](ctx, cc.client, kube.EndpointSlices, s.Namespace, "kubernetes.io/service-name="+name)
	// An EndpointSlice's ports have the same JSON form as those of a ServiceSpec.
	if i := slices.IndexFunc(parts, func(part corev1.ServiceSpec) bool { return len(part.Ports) > 0 }); i >= 0 {
		n.services = append(n.services, corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: parts[i]})
	}
}

// checkScale checks the /scale subresource of a target that is not a Deployment.
func (cc *clusterCheck) checkScale(ctx context.Context, s *scaledObject) {
	target := s.Spec.ScaleTargetRef.WithDefaults()
	if target.IsDeployment() {
		return
	}
	resource, known := cc.scales[kindOf(target)]
	if !known {
		var err error
		if resource, err = cc.client.ScaleOf(ctx, target.APIVersion, target.Kind); errors.As(err, new(*kube.NoScaleError)) {
			cc.add(Error, s.at(), "scaleTargetRef: "+err.Error(), "name the apiVersion and kind of a workload that has /scale")
			return
		} else if !cc.ok(err, "the workloads") {
			return
		}
		cc.scales[kindOf(target)] = resource
	}
	switch scale, err := kube.Get[autoscalingv1.Scale](ctx, cc.client, resource, s.Namespace, target.Name); {
	case apierrors.IsNotFound(err):
		cc.add(Error, s.at(), fmt.Sprintf("its %s %q does not exist", target.Kind, target.Name), "create it, or correct scaleTargetRef")
	case cc.ok(err, "the workloads") && scale.Status.Selector == "" && s.reading.Settings.MaxReplicas > max(1, s.Spec.MinReplicaCount):
		cc.add(Warning, s.at(), fmt.Sprintf("the /scale of its %s has no selector, so the HPA cannot go past the wake size", target.Kind), "set maxReplicaCount to that size")
	}
}

func kindOf(target scaledobject.Target) scaledobject.Target {
	return scaledobject.Target{APIVersion: target.APIVersion, Kind: target.Kind}.WithDefaults()
}

// checkAddress finds a scalerAddress that is claimed, but names a Service in
// the wrong namespace.
func (cc *clusterCheck) checkAddress(ctx context.Context, s *scaledObject) {
	address := s.trigger().Metadata[model.AddressKey]
	host, _ := scaledobject.SplitAddress(address)
	labels := strings.Split(host, ".")
	if _, err := netip.ParseAddr(host); err == nil || s.rouse.Pods == nil || len(labels) > 2 && labels[2] != "svc" {
		return
	}
	fix := "write " + s.rouse.ScalerAddress()
	if len(labels) == 1 {
		cc.add(Warning, s.at(), fmt.Sprintf("%s: %q: names no namespace, so KEDA looks for it in its own", model.AddressKey, address), fix)
		return
	}
	absent, known := cc.addresses[host]
	if !known && labels[1] != "" {
		_, err := kube.Get[corev1.Service](ctx, cc.client, kube.Services, labels[1], labels[0])
		if absent = apierrors.IsNotFound(err); !absent {
			cc.ok(err, "the scalerAddress")
		}
		cc.addresses[host] = absent
	}
	if absent {
		cc.add(Error, s.at(), fmt.Sprintf("%s: %q: the namespace %s has no Service %s", model.AddressKey, address, labels[1], labels[0]), fix)
	}
}

// checkConditions reports the status conditions that KEDA has set, unless an error
// that explains them has been found already.
func (cc *clusterCheck) checkConditions(s *scaledObject) {
	if slices.ContainsFunc(cc.Findings, func(f Finding) bool { return f.Place == s.at() && f.Severity == Error }) {
		return
	}
	describe := fmt.Sprintf("see its events with: kubectl -n %s describe scaledobject %s", s.Namespace, s.Name)
	switch ready := meta.FindStatusCondition(s.Status.Conditions, "Ready"); {
	case meta.IsStatusConditionTrue(s.Status.Conditions, "Paused"):
		cc.add(Warning, s.at(), "it is paused, so KEDA does not follow Rouse", "remove its autoscaling.keda.sh/paused annotations")
	case ready == nil:
		cc.add(Warning, s.at(), "KEDA has not taken it up", "unless it is new, see that KEDA's operator runs and watches the namespace "+s.Namespace)
	case ready.Status == "False":
		cc.add(Error, s.at(), "KEDA finds it not ready: "+ready.Message, describe)
	}
}
