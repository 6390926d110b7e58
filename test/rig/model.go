package rig

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

// TokenInterval is the time that a model's pods take for each token.
const TokenInterval = 20 * time.Millisecond

// Cooldown is a model's cooldownPeriod, in seconds. With none, KEDA now and then
// takes an active model to zero when its ScaledObject is edited.
const Cooldown = 3

// Fields are part of an object, as its YAML has them.
type Fields = map[string]any

// A Model is a Deployment, a Service and a ScaledObject of one name.
//
// KEDA polls it each second, and the HPA does not wait before scaling down. So
// its replicas follow what Rouse says, but for [Cooldown] before the last one goes.
type Model struct {
	Name     string
	Replicas int           // the Deployment's size at first
	LoadTime time.Duration // of each pod
	StopTime time.Duration // of each pod, in whole seconds; zero means 5
	GPUs     int           // of each pod
	// ParkTime, unless zero, gives its pods sleep mode.
	ParkTime time.Duration
	// Settings go into the trigger's metadata.
	Settings Fields
	// Trigger and Spec replace fields of the trigger and of the ScaledObject's spec.
	Trigger, Spec Fields
}

const deploymentYAML = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata:
      labels: {app: %[1]s}
      annotations: {fake.rouse.test/load-time: %[3]v, fake.rouse.test/token-interval: %[4]v%[7]s}
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: server
          image: fake
          args: [--served-model-name=%[1]s%[8]s]
          env: [%[9]s]
          ports: [{name: http, containerPort: 8000}]
          lifecycle: {preStop: {sleep: {seconds: %.0[5]f}}}
          resources: {limits: {nvidia.com/gpu: %[6]d}}
`

const serviceYAML = `
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec:
  selector: {app: %[1]s}
  ports: [{name: http, port: 80, targetPort: http}]
`

var (
	namespaces    = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	services      = schema.GroupVersionResource{Version: "v1", Resource: "services"}
	deployments   = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	scaledObjects = schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}
)

// Deploy creates models, and waits until Rouse and KEDA have taken them up.
func (in *Install) Deploy(ctx context.Context, models ...Model) error {
	for _, m := range models {
		if err := in.ApplyWorkload(ctx, m); err != nil {
			return err
		}
		if err := in.ApplyScaledObject(ctx, m); err != nil {
			return err
		}
	}
	for _, m := range models {
		if err := in.AwaitModel(ctx, m.Name); err != nil {
			return err
		}
	}
	return nil
}

// ApplyWorkload creates or updates a model's Service and Deployment.
func (in *Install) ApplyWorkload(ctx context.Context, m Model) error {
	if err := applyYAML(ctx, in.resource(services), fmt.Sprintf(serviceYAML, m.Name)); err != nil {
		return err
	}
	stop := cmp.Or(m.StopTime, 5*time.Second).Seconds()
	var parkTime, sleepFlag, devMode string
	if m.ParkTime > 0 {
		parkTime = fmt.Sprint(", fake.rouse.test/park-time: ", m.ParkTime)
		sleepFlag = ", --enable-sleep-mode"
		devMode = `{name: VLLM_SERVER_DEV_MODE, value: "1"}`
	}
	deployment := fmt.Sprintf(deploymentYAML,
		m.Name, m.Replicas, m.LoadTime, TokenInterval, stop, m.GPUs, parkTime, sleepFlag, devMode)
	return applyYAML(ctx, in.resource(deployments), deployment)
}

// ApplyScaledObject creates or updates a model's ScaledObject.
func (in *Install) ApplyScaledObject(ctx context.Context, m Model) error {
	metadata := merge(Fields{"scalerAddress": in.ScalerAddress()}, m.Settings)
	for key, value := range metadata {
		metadata[key] = fmt.Sprint(value)
	}
	spec := Fields{
		"scaleTargetRef":  Fields{"name": m.Name},
		"pollingInterval": 1,
		"cooldownPeriod":  Cooldown,
		"advanced": Fields{"horizontalPodAutoscalerConfig": Fields{"behavior": Fields{
			"scaleUp":   Fields{"policies": []Fields{{"type": "Pods", "value": 100, "periodSeconds": 1}}},
			"scaleDown": Fields{"stabilizationWindowSeconds": 0},
		}}},
		"triggers": []Fields{merge(Fields{"type": "external-push", "metadata": metadata}, m.Trigger)},
	}
	return apply(ctx, in.resource(scaledObjects), Fields{
		"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": Fields{"name": m.Name}, "spec": merge(spec, m.Spec),
	})
}

// AwaitModel waits until every process can serve a model and KEDA has made its HPA.
func (in *Install) AwaitModel(ctx context.Context, name string) error {
	return Await(ctx, func() error {
		for _, p := range in.processes {
			if !p.wanted {
				continue
			}
			if m, err := p.Model(ctx, name); err != nil {
				return err
			} else if m.State == status.Unavailable {
				return fmt.Errorf("%s cannot serve %+v", p.Name, m)
			}
		}
		object, err := in.resource(scaledObjects).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if hpa, _, _ := unstructured.NestedString(object.Object, "status", "hpaName"); hpa == "" {
			return fmt.Errorf("%s has no HPA: %v", name, object.Object["status"])
		}
		return nil
	})
}

func (in *Install) createNamespace(ctx context.Context) error {
	return apply(ctx, in.rig.Dynamic.Resource(namespaces), Fields{"apiVersion": "v1", "kind": "Namespace", "metadata": Fields{"name": in.Namespace}})
}

// deleteModels spares the cluster their polling. Deleting the namespace would
// cost it far more.
func (in *Install) deleteModels(ctx context.Context) error {
	for _, kind := range []schema.GroupVersionResource{scaledObjects, deployments} {
		if err := in.resource(kind).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			return fmt.Errorf("delete %s: %w", kind.Resource, err)
		}
	}
	return nil
}

func (in *Install) resource(kind schema.GroupVersionResource) dynamic.ResourceInterface {
	return in.rig.Dynamic.Resource(kind).Namespace(in.Namespace)
}

func applyYAML(ctx context.Context, resource dynamic.ResourceInterface, document string) error {
	var fields Fields
	if err := yaml.Unmarshal([]byte(document), &fields); err != nil {
		return err
	}
	return apply(ctx, resource, fields)
}

func apply(ctx context.Context, resource dynamic.ResourceInterface, fields Fields) error {
	object := &unstructured.Unstructured{Object: fields}
	if _, err := resource.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "rig", Force: true}); err != nil {
		return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

func merge(base, overrides Fields) Fields {
	maps.Copy(base, overrides)
	return base
}
