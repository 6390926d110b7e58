package disrupt

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/rouse-scaler/rouse/test/rig"
)

func (m *Model) podAPI() dynamic.ResourceInterface {
	return m.rig.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(m.in.Namespace)
}

func (m *Model) pods(ctx context.Context) ([]corev1.Pod, error) {
	raw, err := m.podAPI().List(ctx, metav1.ListOptions{LabelSelector: "app=" + m.name})
	if err != nil {
		return nil, err
	}
	var list corev1.PodList
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.UnstructuredContent(), &list)
	return list.Items, err
}

// restore returns the model's pods, once it has its full size and every activator uses them all.
func (m *Model) restore(ctx context.Context) (pods []corev1.Pod, err error) {
	if err := m.resize(ctx, Pods); err != nil {
		return nil, err
	}
	err = rig.Await(ctx, func() error {
		if pods, err = m.pods(ctx); err != nil {
			return err
		}
		if len(pods) != Pods || slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil || p.Status.PodIP == "" }) {
			return fmt.Errorf("%s has %d pods, or some that are starting or stopping", m.name, len(pods))
		}
		for _, p := range m.in.Activators {
			if status, err := p.Model(ctx, m.name); err != nil {
				return err
			} else if status.ReadyReplicas != Pods {
				return fmt.Errorf("%s knows %d ready pods of %s", p.Name, status.ReadyReplicas, m.name)
			}
		}
		return nil
	})
	return pods, err
}

// isBusy asks the server itself, so that it does not rely on Rouse's count.
func isBusy(ctx context.Context, pod corev1.Pod) (bool, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(port))+"/slots", nil)
	if err != nil {
		return false, err
	}
	req.Close = true // The hook would wait for a kept connection.
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false, err
	}
	defer func() { _ = resp.Body.Close() }()
	type slot struct {
		Processing bool `json:"is_processing"`
	}
	var slots []slot
	if err := json.NewDecoder(resp.Body).Decode(&slots); err != nil {
		return false, fmt.Errorf("the slots of %s: %w", pod.Name, err)
	}
	return slices.Contains(slots, slot{Processing: true}), nil
}
