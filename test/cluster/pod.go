package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rouse-scaler/rouse/internal/cli/prestop"
	"github.com/rouse-scaler/rouse/internal/fakemodel"
)

// A podWorker takes one pod through its life, from binding to removal.
type podWorker struct {
	kubelet *kubelet
	pod     *corev1.Pod     // as first seen
	granted <-chan struct{} // closed once the pod has its GPUs; nil if they are unlimited
	api     dynamic.ResourceInterface
	log     *slog.Logger

	terminate context.CancelCauseFunc // with a deletion: end gracefully
	kill      context.CancelFunc      // end at once
}

// A deletion is the cause of a graceful end.
type deletion struct{ grace time.Duration }

func (deletion) Error() string { return "the pod is being deleted" }

func (k *kubelet) startWorker(ctx context.Context, pod *corev1.Pod, granted <-chan struct{}) *podWorker {
	exists, kill := context.WithCancel(ctx)
	wanted, terminate := context.WithCancelCause(exists)
	w := &podWorker{
		kubelet:   k,
		pod:       pod,
		granted:   granted,
		api:       k.pods.Namespace(pod.Namespace),
		log:       k.log.With("pod", pod.Namespace+"/"+pod.Name),
		terminate: terminate,
		kill:      kill,
	}
	k.running.Go(func() { w.run(exists, wanted) })
	return w
}

// run takes two contexts: wanted ends when the pod's deletion begins, and
// exists when its object is gone.
func (w *podWorker) run(exists, wanted context.Context) {
	if w.pod.Spec.NodeName == "" && w.awaitGPUs(wanted) {
		w.bind(wanted)
	}
	var server *fakemodel.Server
	spec, err := parsePod(w.pod)
	switch {
	case err != nil || wanted.Err() != nil:
	case spec.real:
		err = w.runCommand(exists, wanted)
	default:
		server, err = w.start(wanted, spec)
	}
	if err != nil && wanted.Err() == nil {
		w.log.Error("cannot start", "error", err)
		// Pending, not Failed, which a ReplicaSet would answer with endless replacements.
		w.setStatus(wanted, corev1.PodStatus{Phase: corev1.PodPending, Reason: "CreateContainerConfigError", Message: err.Error()})
	}
	<-wanted.Done()

	var deleted deletion
	graceful := errors.As(context.Cause(wanted), &deleted)
	if server != nil {
		w.stop(exists, server, deleted.grace)
	}
	if graceful {
		w.remove(exists)
	}
}

// start runs the pod's simulated server, and returns once the pod is Ready or ctx has ended.
// A pod with a fault has no server.
func (w *podWorker) start(ctx context.Context, spec podSpec) (*fakemodel.Server, error) {
	if spec.fault != nil {
		w.setStatus(ctx, spec.fault(w.pod.Spec.Containers[0]))
		return nil, nil
	}
	if spec.model.SleepMode != nil {
		spec.model.Card = w.kubelet.card(w.pod.Namespace)
	}
	ip, started := nextPodIP(), time.Now()
	server, err := fakemodel.Start(netip.AddrPortFrom(ip, spec.port).String(), spec.model)
	if err != nil {
		return nil, err
	}
	w.kubelet.remember(w.pod, server)
	w.log.Info("started", "addr", server.Addr())

	readyAt := started.Add(spec.model.LoadTime + spec.readyDelay)
	if readyAt.After(started) {
		w.setStatus(ctx, runningStatus(w.pod, ip, started, false))
	}
	if spec.readyDelay >= 0 {
		select {
		case <-server.Loaded():
		case <-ctx.Done():
		}
	}
	if sleep(ctx, time.Until(readyAt)) && ctx.Err() == nil {
		w.log.Info("ready")
		w.setStatus(ctx, runningStatus(w.pod, ip, started, true))
	}
	return server, nil
}

// stop spends the grace period on the preStop hook. The server then cuts what is still open.
func (w *podWorker) stop(ctx context.Context, server *fakemodel.Server, grace time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	hook := prestop.Of(&w.pod.Spec.Containers[0])
	sleep(ctx, hook.Sleep)
	for hook.Kind == prestop.Drains && server.Stats().Open > 0 && ctx.Err() == nil {
		sleep(ctx, 100*time.Millisecond)
	}
	err := server.Stop(ctx)
	w.log.Info("stopped", "stats", server.Stats(), "error", err)
}

// awaitGPUs reports whether the pod got its GPUs before ctx ended.
func (w *podWorker) awaitGPUs(ctx context.Context) bool {
	if w.granted == nil {
		return true
	}
	select {
	case <-w.granted:
		return true
	default:
	}
	w.log.Info("unschedulable")
	w.setStatus(ctx, unschedulableStatus())
	select {
	case <-w.granted:
		return true
	case <-ctx.Done():
		return false
	}
}

func (w *podWorker) bind(ctx context.Context) {
	w.call(ctx, "bind", func() error {
		_, err := create(ctx, w.api, &corev1.Binding{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Binding"},
			ObjectMeta: metav1.ObjectMeta{Name: w.pod.Name, UID: w.pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}, "binding")
		return err
	})
}

func (w *podWorker) setStatus(ctx context.Context, status corev1.PodStatus) {
	w.call(ctx, "set status", func() error {
		// The UID protects a StatefulSet's next pod, which has the same name.
		patch, err := json.Marshal(map[string]any{"metadata": metav1.ObjectMeta{UID: w.pod.UID}, "status": status})
		if err != nil {
			return err
		}
		_, err = w.api.Patch(ctx, w.pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

func (w *podWorker) remove(ctx context.Context) {
	w.call(ctx, "remove", func() error {
		// Success itself ends ctx, and client-go logs a reply that is cut short.
		return w.api.Delete(context.WithoutCancel(ctx), w.pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)),
			Preconditions:      metav1.NewUIDPreconditions(string(w.pod.UID)),
		})
	})
}

// call repeats a request until it succeeds, the API server refuses it for good,
// or ctx ends. Forbidden is retried: a server that is starting says that too.
func (w *podWorker) call(ctx context.Context, action string, request func() error) {
	for attempt := 0; ; attempt++ {
		err := request()
		if err == nil || ctx.Err() != nil {
			return
		}
		final := apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err)
		if final || attempt == 0 {
			w.log.Warn("cannot "+action, "error", err, "retrying", !final)
		}
		if final || !sleep(ctx, retryInterval) {
			return
		}
	}
}

func runningStatus(pod *corev1.Pod, ip netip.Addr, started time.Time, ready bool) corev1.PodStatus {
	since, now := metav1.NewTime(started), metav1.Now()
	readiness := corev1.ConditionFalse
	if ready {
		readiness = corev1.ConditionTrue
	}
	status := corev1.PodStatus{
		Phase:     corev1.PodRunning,
		PodIP:     ip.String(),
		PodIPs:    []corev1.PodIP{{IP: ip.String()}},
		StartTime: &since,
		Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: since},
			{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: since},
			{Type: corev1.ContainersReady, Status: readiness, LastTransitionTime: now},
			{Type: corev1.PodReady, Status: readiness, LastTransitionTime: now},
		},
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name:    container.Name,
			Image:   container.Image,
			Ready:   ready,
			Started: new(true),
			State:   corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: since}},
		})
	}
	return status
}
