package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rouse-scaler/rouse/internal/cli/container"
)

// entrypoints are the commands of the images that can be run, by a part of their name.
var entrypoints = map[string]container.Invocation{
	"vllm":      {Command: []string{"vllm", "serve"}},
	"llama.cpp": {Command: []string{"llama-server"}, Env: map[string]string{"LLAMA_ARG_HOST": "0.0.0.0"}},
	"ollama":    {Command: []string{"ollama"}, Args: []string{"serve"}, Env: map[string]string{"OLLAMA_HOST": "0.0.0.0:11434"}},
}

// firstBackOff is the wait before a first restart. A real kubelet's is 10 s.
const firstBackOff = time.Second

// A runner runs a pod's first container as a real process, and restarts it.
type runner struct {
	*podWorker
	spec    *corev1.Container
	command []string
	sandbox *sandbox
	since   time.Time

	mu     sync.Mutex // Held to change and publish status.
	status corev1.ContainerStatus
}

// runCommand returns once the pod has stopped. Its contexts are those of run.
func (w *podWorker) runCommand(exists, wanted context.Context) error {
	servers, err := Installed("servers")
	if err != nil {
		return err
	}
	name := w.pod.Namespace + "." + w.pod.Name
	home, err := os.MkdirTemp(w.kubelet.dir, name+".home-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(home) }()
	log, err := os.Create(filepath.Join(w.kubelet.dir, name+".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	r := &runner{podWorker: w, spec: &w.pod.Spec.Containers[0], since: time.Now()}
	r.status.Name, r.status.Image = r.spec.Name, r.spec.Image
	command, env := launchOf(r.spec, w.pod.Namespace)
	if r.command = command; len(command) == 0 {
		return fmt.Errorf("the container has no command, and that of the image %s is not known", r.spec.Image)
	}
	links, err := w.serviceLinks(wanted)
	if err != nil {
		return err
	}
	env = append(links, env...)
	if r.sandbox, err = newSandbox(wanted, append(env, "HOME="+home, "PATH="+servers+":"+os.Getenv("PATH")), log); err != nil {
		return err
	}
	defer r.sandbox.close()

	for backOff := firstBackOff; ; backOff *= 2 {
		end, err := r.runOnce(exists, wanted)
		if err != nil || wanted.Err() != nil {
			return err
		}
		r.update(wanted, func(s *corev1.ContainerStatus) {
			s.Ready, s.LastTerminationState.Terminated = false, end
			s.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		})
		if !sleep(wanted, backOff) {
			return nil
		}
		r.status.RestartCount++
	}
}

// serviceLinks returns the one of each Service's variables that servers mistake for their own.
func (w *podWorker) serviceLinks(ctx context.Context) (env []string, err error) {
	if !*w.pod.Spec.EnableServiceLinks {
		return nil, nil
	}
	services, err := w.kubelet.services.Namespace(w.pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, service := range services.Items {
		ip, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP")
		if ip != corev1.ClusterIPNone {
			name := strings.ToUpper(strings.ReplaceAll(service.GetName(), "-", "_"))
			env = append(env, name+"_PORT=tcp://"+ip+":80")
		}
	}
	return env, nil
}

// launchOf applies the image's command and environment where the container has none.
func launchOf(c *corev1.Container, namespace string) (command, env []string) {
	launch := container.Resolve(c, namespace, func(string) (map[string]string, bool) { return nil, false })
	for part, image := range entrypoints {
		if !strings.Contains(c.Image, part) {
			continue
		}
		if len(launch.Command) == 0 && len(launch.Args) == 0 {
			launch.Args = image.Args
		}
		if len(launch.Command) == 0 {
			launch.Command = image.Command
		}
		for name, value := range image.Env {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range launch.Env {
		env = append(env, name+"="+value) // Of two, the later counts.
	}
	return slices.Concat(launch.Command, launch.Args), env
}

// runOnce returns when the process has ended by itself, or has been stopped for
// a failed hook or probe, or because the pod is no longer wanted.
func (r *runner) runOnce(exists, wanted context.Context) (*corev1.ContainerStateTerminated, error) {
	process, err := r.sandbox.start(r.command)
	if err != nil {
		return nil, err
	}
	started := metav1.Now()
	r.log.Info("started", "addr", r.sandbox.ip, "pid", process.pid)

	healthy, stop := context.WithCancel(wanted)
	var supervision sync.WaitGroup
	supervision.Go(func() {
		defer stop()
		r.supervise(healthy, started)
	})
	select {
	case <-process.done:
	case <-healthy.Done():
		grace := seconds(*r.pod.Spec.TerminationGracePeriodSeconds)
		if deleted, ok := errors.AsType[deletion](context.Cause(wanted)); ok {
			grace = deleted.grace
		}
		r.stopGracefully(exists, process, grace)
	}
	stop()
	supervision.Wait()
	process.kill()

	end := &corev1.ContainerStateTerminated{ExitCode: process.exitCode(), Reason: "Error", StartedAt: started, FinishedAt: metav1.Now()}
	if end.ExitCode == 0 {
		end.Reason = "Completed"
	}
	r.log.Info("ended", "code", end.ExitCode)
	return end, nil
}

// supervise returns when ctx ends, or when the container must be restarted.
func (r *runner) supervise(ctx context.Context, started metav1.Time) {
	if r.hook(ctx, r.hooks().PostStart) != nil {
		return
	}
	r.update(ctx, func(s *corev1.ContainerStatus) {
		s.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	})
	for passed := range r.verdicts(ctx, r.spec.StartupProbe) {
		if !passed {
			return
		}
		break
	}

	ctx, cancel := context.WithCancel(ctx)
	var readiness sync.WaitGroup
	defer readiness.Wait()
	defer cancel()
	readiness.Go(func() {
		for ready := range r.verdicts(ctx, r.spec.ReadinessProbe) {
			r.update(ctx, func(s *corev1.ContainerStatus) { s.Ready = ready })
		}
	})
	for alive := range r.verdicts(ctx, r.spec.LivenessProbe) {
		if !alive {
			return
		}
	}
}

// stopGracefully spends the grace period first on the preStop hook, and then on
// waiting for SIGTERM to take effect.
func (r *runner) stopGracefully(ctx context.Context, process *child, grace time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if err := r.hook(ctx, r.hooks().PreStop); err != nil {
		r.log.Warn("preStop failed", "error", err)
	}
	process.terminate()
	select {
	case <-process.done:
	case <-ctx.Done():
	}
}

func (r *runner) hooks() *corev1.Lifecycle { return cmp.Or(r.spec.Lifecycle, new(corev1.Lifecycle)) }

func (r *runner) hook(ctx context.Context, h *corev1.LifecycleHandler) error {
	switch {
	case h == nil:
		return nil
	case h.Sleep != nil:
		sleep(ctx, seconds(h.Sleep.Seconds))
		return ctx.Err()
	}
	return r.try(ctx, corev1.ProbeHandler{Exec: h.Exec, HTTPGet: h.HTTPGet})
}

func (r *runner) update(ctx context.Context, change func(*corev1.ContainerStatus)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
	status := runningStatus(r.pod, r.sandbox.ip, r.since, r.status.Ready)
	status.ContainerStatuses[0] = r.status
	r.setStatus(ctx, status)
}
