package kube

import (
	"context"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// A Resource is a kind of object, or a part of one, as the API's paths name it.
type Resource struct{ Group, Version, Name, Part string }

// The resources that Rouse has to do with.
var (
	Namespaces     = Resource{Version: "v1", Name: "namespaces"}
	Nodes          = Resource{Version: "v1", Name: "nodes"}
	Pods           = Resource{Version: "v1", Name: "pods"}
	Services       = Resource{Version: "v1", Name: "services"}
	ConfigMaps     = Resource{Version: "v1", Name: "configmaps"}
	Events         = Resource{Version: "v1", Name: "events"}
	Deployments    = Resource{Group: "apps", Version: "v1", Name: "deployments"}
	StatefulSets   = Resource{Group: "apps", Version: "v1", Name: "statefulsets"}
	HPAs           = Resource{Group: "autoscaling", Version: "v1", Name: "horizontalpodautoscalers"}
	EndpointSlices = Resource{Group: "discovery.k8s.io", Version: "v1", Name: "endpointslices"}
	Leases         = Resource{Group: "coordination.k8s.io", Version: "v1", Name: "leases"}

	AdmissionPolicies = Resource{
		Group: "admissionregistration.k8s.io", Version: "v1", Name: "validatingadmissionpolicies",
	}
	ScaledObjects = Resource{Group: "keda.sh", Version: "v1alpha1", Name: "scaledobjects"}
)

// MarkedCost is the deletion cost of a pod that Rouse has chosen to go. It is
// unlikely to be anyone else's, so the choice can be told from it after a restart.
const MarkedCost = "-2147483647"

// Sub returns a subresource of r.
func (r Resource) Sub(part string) Resource {
	r.Part = part
	return r
}

// String spells r as kubectl's --resource takes it.
func (r Resource) String() string {
	return path.Join(schema.GroupResource{Group: r.Group, Resource: r.Name}.String(), r.Part)
}

// GVR returns r, less its part, as the dynamic client takes it.
func (r Resource) GVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Name}
}

func (r Resource) root() string {
	if r.Group == "" {
		return "/api/" + r.Version
	}
	return path.Join("/apis", r.Group, r.Version)
}

// In aims a request at r in a namespace or, if that is empty, in all.
func (r Resource) In(req *rest.Request, namespace string) *rest.Request {
	req = req.AbsPath(r.root()).NamespaceIfScoped(namespace, namespace != "").Resource(r.Name)
	if r.Part != "" {
		req = req.SubResource(r.Part)
	}
	return req
}

// Served returns the resources of an API version: none if the cluster lacks it.
func (c *Client) Served(ctx context.Context, apiVersion string) ([]metav1.APIResource, error) {
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return nil, nil //nolint:nilerr // No cluster has such a version.
	}
	var list metav1.APIResourceList
	r := Resource{Group: gv.Group, Version: gv.Version, Name: "*"}
	err = c.decode(ctx, c.REST.Get().AbsPath(r.root()), Right{Verb: "discover", Resource: r}, &list)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return list.APIResources, err
}

// A NoScaleError is about a kind that no autoscaler can scale.
type NoScaleError struct {
	APIVersion, Kind string
	Known            bool // The cluster has the kind.
}

func (e *NoScaleError) Error() string {
	if e.Known {
		return fmt.Sprintf("the kind %s has no /scale", e.Kind)
	}
	return fmt.Sprintf("the cluster has no kind %s in %s", e.Kind, e.APIVersion)
}

// ScaleOf returns the /scale of a kind.
func (c *Client) ScaleOf(ctx context.Context, apiVersion, kind string) (Resource, error) {
	served, err := c.Served(ctx, apiVersion)
	if err != nil {
		return Resource{}, err
	}
	known := false
	for _, r := range served {
		if r.Kind != kind {
			continue
		}
		known = true
		if slices.ContainsFunc(served, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/scale" }) {
			gv := schema.FromAPIVersionAndKind(apiVersion, kind)
			return Resource{gv.Group, gv.Version, r.Name, "scale"}, nil
		}
	}
	return Resource{}, &NoScaleError{apiVersion, kind, known}
}
