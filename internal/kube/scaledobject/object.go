package scaledobject

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/config/yamlnode"
	"github.com/rouse-scaler/rouse/internal/model"
)

// APIVersion is the only one that KEDA has.
const APIVersion = "keda.sh/v1alpha1"

// TransferAnnotation has KEDA take over the HPA that the spec names.
const TransferAnnotation = "scaledobject.keda.sh/transfer-hpa-ownership"

// An Object is a whole ScaledObject.
type Object struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// Ref returns the name that KEDA knows the object by.
func (o *Object) Ref() model.Ref { return model.Ref{Namespace: o.Namespace, Name: o.Name} }

// Read is that of the spec.
func (o *Object) Read(claims Claims, defaults model.Defaults) *Reading {
	return o.Spec.Read(o.Namespace, o.Labels[InferenceServiceLabel], claims, defaults)
}

// Unlist returns the objects in YAML documents, with those of each List, as
// kubectl get writes one, in its place.
func Unlist(roots []*yaml.Node) (objects []*yaml.Node) {
	for _, root := range roots {
		items, _ := yamlnode.Find(root, "items")
		if items == nil || !strings.HasSuffix(yamlnode.Text(root, "kind"), "List") {
			objects = append(objects, root)
			continue
		}
		for _, item := range items.Content {
			objects = append(objects, yamlnode.Resolve(item))
		}
	}
	return objects
}

// Decode reads a manifest, which gets namespace unless it names one. Each error
// is a *yamlnode.Error for what Kubernetes or KEDA would refuse, and the object
// has all that could be read despite them.
func Decode(root *yaml.Node, namespace string) (*Object, error) {
	o, err := decodeFields(root, namespace)
	return o, errors.Join(err, o.validate(root))
}

// DecodeLoosely is Decode for a manifest that will not be applied, and so need
// only be plain in its meaning.
func DecodeLoosely(root *yaml.Node, namespace string) (*Object, error) {
	o, err := decodeFields(root, namespace)
	o.Spec.ScaleTargetRef.Name = cmp.Or(o.Spec.ScaleTargetRef.Name, o.Name)
	for _, e := range yamlnode.Split(err) {
		if !errors.Is(e, yamlnode.ErrUnquoted) {
			return o, e
		}
	}
	return o, nil
}

func decodeFields(root *yaml.Node, namespace string) (*Object, error) {
	var manifest struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   unread `json:"metadata"`
		Status     unread `json:"status"`
		Spec       Spec   `json:"spec"`
	}
	err := yamlnode.Decode(yamlnode.Field{Line: root.Line, Value: root}, &manifest)
	o := &Object{Spec: manifest.Spec}
	o.Name = yamlnode.Text(root, "metadata", "name")
	o.Namespace = cmp.Or(yamlnode.Text(root, "metadata", "namespace"), namespace)
	o.Labels = map[string]string{InferenceServiceLabel: yamlnode.Text(root, "metadata", "labels", InferenceServiceLabel)}
	o.Annotations = map[string]string{TransferAnnotation: yamlnode.Text(root, "metadata", "annotations", TransferAnnotation)}
	return o, err
}

// IsCompetingHPA reports whether an HPA scales a target, and is not one that KEDA made.
func IsCompetingHPA(hpa *autoscalingv1.HorizontalPodAutoscaler, target Target) bool {
	ref := hpa.Spec.ScaleTargetRef
	return target.Same(Target{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}) &&
		!slices.ContainsFunc(hpa.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "ScaledObject" })
}
