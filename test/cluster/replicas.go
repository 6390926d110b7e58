package cluster

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// A ReplicaChange is a value of a Deployment's spec.replicas.
type ReplicaChange struct {
	At       time.Time // when the API server's event arrived
	Replicas int
}

// Replicas returns a Deployment's spec.replicas.
func (c *Cluster) Replicas(ctx context.Context, namespace, deployment string) (int, error) {
	obj, err := c.deployments(namespace).Get(ctx, deployment, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	return specReplicas(obj), nil
}

// WatchReplicas sends an existing Deployment's spec.replicas and then every
// change to it, across restarts of the API server too. None is dropped, and
// their times are exact while fewer than 4096 lie unread. The channel is closed,
// with unread changes still in it, when ctx ends or the cluster is closed.
func (c *Cluster) WatchReplicas(ctx context.Context, namespace, deployment string) (<-chan ReplicaChange, error) {
	ctx, cancel := context.WithCancel(ctx)
	changes := make(chan ReplicaChange, 4096)
	last := -1
	f := &follower{
		resource: c.deployments(namespace),
		selector: "metadata.name=" + deployment,
		handle: func(obj *unstructured.Unstructured, gone bool) {
			change := ReplicaChange{At: time.Now(), Replicas: specReplicas(obj)}
			if gone || change.Replicas == last {
				return
			}
			last = change.Replicas
			select {
			case changes <- change:
			case <-ctx.Done():
			}
		},
	}
	if err := f.list(ctx); err != nil {
		cancel()
		return nil, fmt.Errorf("watch deployment %s/%s: %w", namespace, deployment, err)
	}
	if len(f.known) == 0 {
		cancel()
		return nil, fmt.Errorf("watch deployment %s/%s: not found", namespace, deployment)
	}
	go func() {
		defer close(changes)
		defer context.AfterFunc(c.lifetime, cancel)()
		f.run(ctx)
	}()
	return changes, nil
}

func (c *Cluster) deployments(namespace string) dynamic.ResourceInterface {
	return c.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(namespace)
}

func specReplicas(deployment *unstructured.Unstructured) int {
	// The API server fills in the field, so it is always there.
	replicas, _, _ := unstructured.NestedInt64(deployment.Object, "spec", "replicas")
	return int(replicas)
}
