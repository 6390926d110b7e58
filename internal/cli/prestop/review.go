package prestop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// short is the wait that a long answer is taken to outlast. It is also the default
// grace period.
const short = corev1.DefaultTerminationGracePeriodSeconds * time.Second

// A Pod is the template of a workload that Rouse sends requests to.
type Pod struct {
	Spec *corev1.PodSpec
	// Server is the container that runs the model, and ServerPort the port that it
	// seems to listen on, or 0.
	Server     *corev1.Container
	ServerPort int
	// Port is the one that Rouse connects to, or 0 if that is not known.
	Port int
}

// Advice says why a pod would cut its streams when it stops, and what to change.
type Advice struct {
	Problems []string
	// Patch is a strategic merge patch of the workload, if one can help. It replaces
	// only a hook that runs nothing of the user's, and Caveats then says so.
	Patch string
	// Caveats are what to know before the patch is applied.
	Caveats []string
	// Steps are the changes that the user must make by hand.
	Steps []string
	// Unchecked has an entry for each hook of the user's own.
	Unchecked []Doubt
}

// A Doubt is a hook that may or may not wait, and the cure if it does not.
type Doubt struct{ Text, Fix string }

type fields = map[string]any

// Review returns the zero Advice for a pod that finishes its requests.
func Review(p Pod) Advice {
	var a Advice
	var containers []fields
	grace := short
	if seconds := p.Spec.TerminationGracePeriodSeconds; seconds != nil {
		grace = time.Duration(*seconds) * time.Second
	}
	port := cmp.Or(p.Port, p.ServerPort)
	for _, c := range p.onPath() {
		hook := Of(c)
		if hook.Kind == Custom {
			a.Unchecked = append(a.Unchecked, Doubt{
				Text: fmt.Sprintf("the container %q has a preStop hook of its own", c.Name),
				Fix:  "unless it waits for open requests, have it first run " + scriptFor(port),
			})
		}
		problem := p.problemWith(hook)
		if problem == "" {
			continue
		}
		a.Problems = append(a.Problems, fmt.Sprintf("the container %q %s", c.Name, problem))
		if hook.Extended || port == 0 {
			a.Steps = append(a.Steps, fmt.Sprintf("have the preStop hook of %q run %s", c.Name, scriptFor(port)))
		} else {
			containers = append(containers, withHook(c, port))
			if hook.Kind != None {
				a.Caveats = append(a.Caveats, fmt.Sprintf("the patch replaces the preStop hook of %q", c.Name))
			}
		}
	}

	spec := fields{}
	if containers != nil {
		spec["containers"] = containers
		a.Caveats = append(a.Caveats, "the new hook needs sh, sleep and grep, so for an image without them use a preStop sleep as long as your longest request")
	}
	if grace <= short {
		a.Problems = append(a.Problems, fmt.Sprintf("the grace period is only %.0f s", grace.Seconds()))
		spec["terminationGracePeriodSeconds"] = Grace
	}
	if len(spec) > 0 {
		patch, _ := json.Marshal(fields{"spec": fields{"template": fields{"spec": spec}}}) // It has only strings and numbers.
		a.Patch = string(patch)
	}
	return a
}

// onPath returns the containers that a request passes through: the server, and any
// proxy in front of it. Init containers are left out, as Kubernetes stops them last.
func (p Pod) onPath() []*corev1.Container {
	if i := slices.IndexFunc(p.Spec.Containers, p.takesRequests); i >= 0 && !p.takesRequests(*p.Server) {
		return []*corev1.Container{p.Server, &p.Spec.Containers[i]}
	}
	return []*corev1.Container{p.Server}
}

func (p Pod) takesRequests(c corev1.Container) bool {
	return slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return int(port.ContainerPort) == p.Port })
}

func (p Pod) problemWith(hook Hook) string {
	// Behind a proxy, the server's own port has a connection for each request too.
	proxied := !p.takesRequests(*p.Server) && slices.ContainsFunc(slices.Concat(p.Spec.InitContainers, p.Spec.Containers), p.takesRequests)
	switch {
	case hook.Kind == None:
		return "has no preStop hook"
	case hook.Kind == Sleeps && hook.Sleep <= short:
		return fmt.Sprintf("has a preStop hook that only sleeps for %g s", hook.Sleep.Seconds())
	case hook.Kind == Drains && p.Port != 0 && hook.Port != p.Port && (!proxied || hook.Port != p.ServerPort):
		return fmt.Sprintf("has a preStop hook that watches the port %d, while requests go to %d", hook.Port, p.Port)
	}
	return ""
}

func scriptFor(port int) string {
	if port == 0 {
		const example = 8000
		return fmt.Sprintf("this, with its own port for %d: %s", example, Script(example))
	}
	return "this: " + Script(port)
}

func withHook(c *corev1.Container, port int) fields {
	hook := fields{"exec": corev1.ExecAction{Command: Command(port)}}
	if c.Lifecycle != nil && c.Lifecycle.PreStop != nil && c.Lifecycle.PreStop.Sleep != nil {
		hook["sleep"] = nil // A hook may have only one action.
	}
	return fields{"name": c.Name, "lifecycle": fields{"preStop": hook}}
}

// Summary describes the problems in one phrase. There must be some.
func (a Advice) Summary() string {
	return "a pod that stops would cut its streams, as " + strings.Join(a.Problems, ", and ")
}

// Kubectl returns the shell command that applies the patch to a workload.
func (a Advice) Kubectl(kind, namespace, name string) string {
	return fmt.Sprintf("kubectl -n %s patch %s %s -p '%s'", namespace, strings.ToLower(kind), name, a.Patch)
}
