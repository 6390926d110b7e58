package check

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/cli/installed"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

var wholeCluster = Place{Name: "cluster"}

// An inspection is one check of a cluster.
type inspection struct {
	*Report
	client *kube.Client
	// failure is the first that was not for want of a right. It voids the report.
	failure error
	// These spare a call for each of many models.
	scales    map[scaledobject.Target]kube.Resource
	addresses map[string]bool
}

// Cluster checks KEDA, Rouse and the models of q.Near: all models if that is
// empty, or is Rouse's own namespace and has none. It only reads.
func Cluster(ctx context.Context, c *kube.Client, q installed.Query) (*Report, error) {
	in := &inspection{Report: &Report{}, client: c, scales: map[scaledobject.Target]kube.Resource{}, addresses: map[string]bool{}}
	keda, err := c.Served(ctx, scaledobject.APIVersion)
	if err != nil {
		return nil, err
	}
	installs := in.findInstalls(ctx, q)
	var ours []*subject
	if !slices.ContainsFunc(keda, func(r metav1.APIResource) bool { return r.Name == kube.ScaledObjects.Name }) {
		in.add(Error, wholeCluster, "KEDA is not installed: the cluster has no kind ScaledObject", "install it, as https://keda.sh/docs/latest/deploy says")
	} else {
		in.checkMetricsAPI(ctx)
		if ours, err = in.checkModels(ctx, q.Near, installs); err != nil {
			return nil, err
		}
	}
	for _, rouse := range installs {
		in.checkInstall(ctx, rouse, ours)
	}
	return in.Report, in.failure
}

// ok reports whether a call worked. If the user may not make it, it notes what
// goes unchecked.
func (in *inspection) ok(err error, unchecked string) bool {
	if kube.IsDenied(err) {
		in.add(Note, wholeCluster, fmt.Sprintf("not checked: %s, as %v", unchecked, err), "run this as someone who may")
	} else if in.failure == nil {
		in.failure = err
	}
	return err == nil
}

func (in *inspection) findInstalls(ctx context.Context, q installed.Query) []*installed.Install {
	installs, err := installed.Find(ctx, in.client, q)
	if errors.Is(err, installed.ErrNone) {
		in.add(Error, wholeCluster, err.Error(), "install Rouse; if it is installed, see why its Deployments have no pods")
	} else if in.ok(err, "Rouse's own pods, flags and rights") {
		return installs
	}
	return []*installed.Install{installed.Assumed(err)}
}

func (in *inspection) checkMetricsAPI(ctx context.Context) {
	switch served, err := in.client.Served(ctx, "external.metrics.k8s.io/v1beta1"); {
	case err == nil && len(served) == 0, apierrors.IsServiceUnavailable(err):
		in.add(Error, wholeCluster, "KEDA's metrics server does not answer, so no model can grow past one replica",
			"see why with: kubectl describe apiservice v1beta1.external.metrics.k8s.io")
	default:
		in.ok(err, "KEDA's metrics server")
	}
}

func (in *inspection) checkModels(ctx context.Context, namespace string, installs []*installed.Install) ([]*subject, error) {
	list := func() ([]scaledobject.Object, error) {
		return kube.List[scaledobject.Object](ctx, in.client, kube.ScaledObjects, namespace, "")
	}
	objects, err := list()
	if err == nil && len(objects) == 0 && namespace == installs[0].Namespace {
		namespace = ""
		objects, err = list()
	}
	if kube.IsDenied(err) && namespace == "" {
		namespace = in.client.Namespace
		in.ok(err, "the namespaces other than "+namespace)
		objects, err = list()
	}
	if err != nil {
		return nil, err
	}

	all := namespaces{}
	var subjects []*subject
	for i := range objects {
		o := &objects[i]
		s := &subject{Object: o, at: func(...string) Place { return Place{Name: "scaledobject " + o.Ref().String()} }}
		n := all.of(o.Namespace)
		subjects, n.scaledObjects = append(subjects, s), append(n.scaledObjects, s)
	}
	ours := in.checkTriggers(subjects, installs)
	if in.Models == 0 && namespace != "" {
		in.add(Warning, wholeCluster, "the namespace "+namespace+" has no ScaledObject for Rouse", `name another with -n, or make one with "rouse init DEPLOYMENT"`)
	}
	listed := map[string]bool{}
	for _, s := range ours {
		n := all.of(s.Namespace)
		if !listed[s.Namespace] {
			listed[s.Namespace] = true
			in.listNeighbours(ctx, s.Namespace, n)
		}
		in.allowBareSlices(ctx, s, n)
		in.checkNeighbours(s, n)
		in.checkScale(ctx, s)
		in.checkAddress(ctx, s)
		in.checkVerdict(s)
	}
	return ours, nil
}

func (in *inspection) listNeighbours(ctx context.Context, namespace string, n *neighbours) {
	var err error
	n.deployments, err = kube.List[appsv1.Deployment](ctx, in.client, kube.Deployments, namespace, "")
	n.allDeployments = in.ok(err, "the workloads")
	n.services, err = kube.List[corev1.Service](ctx, in.client, kube.Services, namespace, "")
	n.allServices = in.ok(err, "the Services")
	n.hpas, err = kube.List[autoscalingv1.HorizontalPodAutoscaler](ctx, in.client, kube.HPAs, namespace, "")
	in.ok(err, "whether an HPA scales the same workload")
}

// allowBareSlices makes up the Service of EndpointSlices that have none, since
// the servers can do without it.
func (in *inspection) allowBareSlices(ctx context.Context, s *subject, n *neighbours) {
	name := s.reading.Settings.Service
	if !n.allServices || slices.ContainsFunc(n.services, func(svc corev1.Service) bool { return svc.Name == name }) {
		return
	}
	parts, _ := kube.List[corev1.ServiceSpec](ctx, in.client, kube.EndpointSlices, s.Namespace, "kubernetes.io/service-name="+name)
	// A slice spells its ports as a Service's spec does.
	if i := slices.IndexFunc(parts, func(part corev1.ServiceSpec) bool { return len(part.Ports) > 0 }); i >= 0 {
		n.services = append(n.services, corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: parts[i]})
	}
}

// checkScale is for the targets that are not Deployments.
func (in *inspection) checkScale(ctx context.Context, s *subject) {
	target := s.Spec.ScaleTargetRef.WithDefaults()
	if target.IsDeployment() {
		return
	}
	resource, known := in.scales[kindOf(target)]
	if !known {
		var err error
		if resource, err = in.client.ScaleOf(ctx, target.APIVersion, target.Kind); errors.As(err, new(*kube.NoScaleError)) {
			in.add(Error, s.at(), "scaleTargetRef: "+err.Error(), "name the apiVersion and kind of a workload that has /scale")
			return
		} else if !in.ok(err, "the workloads") {
			return
		}
		in.scales[kindOf(target)] = resource
	}
	switch scale, err := kube.Get[autoscalingv1.Scale](ctx, in.client, resource, s.Namespace, target.Name); {
	case apierrors.IsNotFound(err):
		in.add(Error, s.at(), fmt.Sprintf("its %s %q does not exist", target.Kind, target.Name), "create it, or correct scaleTargetRef")
	case in.ok(err, "the workloads") && scale.Status.Selector == "" && s.reading.Settings.MaxReplicas > max(1, s.Spec.MinReplicaCount):
		in.add(Warning, s.at(), fmt.Sprintf("the /scale of its %s has no selector, so the HPA cannot go past the wake size", target.Kind), "set maxReplicaCount to that size")
	}
}

func kindOf(target scaledobject.Target) scaledobject.Target {
	return scaledobject.Target{APIVersion: target.APIVersion, Kind: target.Kind}.WithDefaults()
}

// checkAddress finds a scalerAddress that is claimed, but names a Service in
// the wrong namespace.
func (in *inspection) checkAddress(ctx context.Context, s *subject) {
	address := s.trigger().Metadata[model.AddressKey]
	host, _ := scaledobject.SplitAddress(address)
	labels := strings.Split(host, ".")
	if _, err := netip.ParseAddr(host); err == nil || s.rouse.Pods == nil || len(labels) > 2 && labels[2] != "svc" {
		return
	}
	fix := "write " + s.rouse.ScalerAddress()
	if len(labels) == 1 {
		in.add(Warning, s.at(), fmt.Sprintf("%s: %q: names no namespace, so KEDA looks for it in its own", model.AddressKey, address), fix)
		return
	}
	absent, known := in.addresses[host]
	if !known && labels[1] != "" {
		_, err := kube.Get[corev1.Service](ctx, in.client, kube.Services, labels[1], labels[0])
		if absent = apierrors.IsNotFound(err); !absent {
			in.ok(err, "the scalerAddress")
		}
		in.addresses[host] = absent
	}
	if absent {
		in.add(Error, s.at(), fmt.Sprintf("%s: %q: the namespace %s has no Service %s", model.AddressKey, address, labels[1], labels[0]), fix)
	}
}

// checkVerdict passes on KEDA's own, unless its cause has been found already.
func (in *inspection) checkVerdict(s *subject) {
	if slices.ContainsFunc(in.Findings, func(f Finding) bool { return f.Place == s.at() && f.Severity == Error }) {
		return
	}
	describe := fmt.Sprintf("see its events with: kubectl -n %s describe scaledobject %s", s.Namespace, s.Name)
	switch ready := meta.FindStatusCondition(s.Status.Conditions, "Ready"); {
	case meta.IsStatusConditionTrue(s.Status.Conditions, "Paused"):
		in.add(Warning, s.at(), "it is paused, so KEDA does not follow Rouse", "remove its autoscaling.keda.sh/paused annotations")
	case ready == nil:
		in.add(Warning, s.at(), "KEDA has not taken it up", "unless it is new, see that KEDA's operator runs and watches the namespace "+s.Namespace)
	case ready.Status == "False":
		in.add(Error, s.at(), "KEDA finds it not ready: "+ready.Message, describe)
	}
}
