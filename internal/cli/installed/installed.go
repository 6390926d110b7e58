// Package installed finds Rouse in a cluster, and reads how it was set up.
package installed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rouse-scaler/rouse/internal/cli/container"
	"github.com/rouse-scaler/rouse/internal/config"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
	"github.com/rouse-scaler/rouse/internal/model"
)

const (
	selector         = "app.kubernetes.io/name=rouse"
	defaultNamespace = "rouse"
	defaultPort      = "50051"
)

// An Install is Rouse's pods in one namespace.
type Install struct {
	Namespace string
	// Pods is sorted so that those most likely to have the complete status come first.
	Pods []Pod
	// Config has the flags of the first pod. If they could not be read, it has the
	// defaults and ConfigErr says why.
	Config    config.Flags
	ConfigErr error
}

// A Pod is one of Rouse's.
type Pod struct {
	Name           string
	AdminPort      int32
	Scaler         bool // It answers KEDA.
	Running, Ready bool

	object *corev1.Pod
	server *corev1.Container
}

// Default returns an install with the chart's defaults, for when the real one cannot be
// read. why becomes its ConfigErr.
func Default(why error) *Install {
	in := &Install{Namespace: defaultNamespace, Config: config.Defaults(config.Scaler), ConfigErr: why}
	in.Config.Namespaces, in.Config.Models.PoolsElsewhere = []string{"*"}, true
	in.SetDirectScaling(true, true)
	return in
}

// SetDirectScaling sets the install's --direct-scale and --direct-scale-down.
func (in *Install) SetDirectScaling(up, down bool) {
	in.Config.DirectScale, in.Config.Models.DirectScale = up, up
	in.Config.DirectScaleDown, in.Config.Models.DirectScaleDown = down, down
}

// Watches reports whether the install serves the models of a namespace.
func (in *Install) Watches(namespace string) bool {
	return slices.Contains(in.Config.Namespaces, "*") || slices.Contains(in.Config.Namespaces, namespace)
}

// ScalerAddress returns what a trigger needs to reach the install.
func (in *Install) ScalerAddress() string {
	host := in.Config.Claims[0]
	if !strings.Contains(host, ".") {
		host += "." + in.Namespace
	}
	return host + ":" + defaultPort
}

// A Query says which installs are wanted.
type Query struct {
	// RouseNamespace, if set, is the only namespace to look in.
	RouseNamespace string
	// Namespace is the one given with -n, which may be Rouse's or the models'.
	Namespace string
}

// ErrNotFound means that the search was permitted, and found no pod.
var ErrNotFound = errors.New("found no pod of Rouse")

// Find returns at least one install, or an error. It prefers the one in q.Namespace,
// and then those that watch that namespace.
func Find(ctx context.Context, c *kube.Client, q Query) ([]*Install, error) {
	pods, err := search(ctx, c, q)
	if err != nil {
		return nil, err
	}
	byNamespace := map[string][]Pod{}
	for _, p := range pods {
		byNamespace[p.object.Namespace] = append(byNamespace[p.object.Namespace], p)
	}
	namespaces := prefer(slices.Sorted(maps.Keys(byNamespace)), func(name string) bool { return name == q.Namespace })
	var installs []*Install
	for _, namespace := range namespaces {
		installs = append(installs, newInstall(namespace, byNamespace[namespace], container.ConfigMapsIn(ctx, c, namespace)))
	}
	return prefer(installs, func(in *Install) bool { return q.Namespace == "" || in.Watches(q.Namespace) }), nil
}

// FindOne is Find for a command that can use only one.
func FindOne(ctx context.Context, c *kube.Client, q Query) (*Install, error) {
	installs, err := Find(ctx, c, q)
	if err != nil {
		return nil, err
	}
	installs = prefer(installs, func(in *Install) bool { return in.Pods[0].Running })
	if len(installs) > 1 {
		var names []string
		for _, in := range installs {
			names = append(names, in.Namespace)
		}
		return nil, fmt.Errorf("the namespaces %s each have a Rouse; choose one with --rouse-namespace", strings.Join(names, ", "))
	}
	return installs[0], nil
}

// prefer returns the items that are good, or all if none is.
func prefer[T any](items []T, good func(T) bool) []T {
	if !slices.ContainsFunc(items, good) {
		return items
	}
	return slices.DeleteFunc(items, func(item T) bool { return !good(item) })
}

// search lists Rouse's pods in all namespaces. If that is denied, it tries the likely ones.
func search(ctx context.Context, c *kube.Client, q Query) ([]Pod, error) {
	pods, err := list(ctx, c, q.RouseNamespace)
	switch {
	case err == nil && len(pods) == 0 && q.RouseNamespace != "":
		return nil, fmt.Errorf("%w (labelled %s) in the namespace %s", ErrNotFound, selector, q.RouseNamespace)
	case err == nil && len(pods) == 0:
		return nil, fmt.Errorf("%w (labelled %s) in any namespace", ErrNotFound, selector)
	case !kube.IsDenied(err) || q.RouseNamespace != "":
		return pods, err
	}
	near := cmp.Or(q.Namespace, c.Namespace)
	var denied error
	for _, namespace := range slices.Concat([]string{near}, triggerNamespaces(ctx, c, near), []string{defaultNamespace}) {
		switch pods, err := list(ctx, c, namespace); {
		case len(pods) > 0:
			return pods, nil
		case kube.IsDenied(err) && namespace != near:
			denied = cmp.Or(denied, err)
		}
	}
	return nil, fmt.Errorf("cannot find Rouse, as %w; if it runs elsewhere, give --rouse-namespace", cmp.Or(denied, err))
}

// triggerNamespaces returns the namespaces that the triggers in a namespace point to.
func triggerNamespaces(ctx context.Context, c *kube.Client, namespace string) []string {
	objects, _ := kube.List[scaledobject.Object](ctx, c, kube.ScaledObjects, namespace, "") // These are only hints.
	var found []string
	for _, o := range objects {
		for _, t := range o.Spec.Triggers {
			host, _ := scaledobject.SplitAddress(t.Metadata[model.AddressKey])
			if labels := strings.Split(host, "."); len(labels) > 1 && strings.Contains(host, "rouse") && !slices.Contains(found, labels[1]) {
				found = append(found, labels[1])
			}
		}
	}
	return found
}

func list(ctx context.Context, c *kube.Client, namespace string) ([]Pod, error) {
	objects, err := kube.List[corev1.Pod](ctx, c, kube.Pods, namespace, selector)
	var pods []Pod
	for i := range objects {
		if p, ok := newPod(&objects[i]); ok {
			pods = append(pods, p)
		}
	}
	return pods, err
}

func newPod(object *corev1.Pod) (Pod, bool) {
	p := Pod{Name: object.Name, Scaler: object.Labels["rouse/scaler"] == "true", Running: object.Status.Phase == corev1.PodRunning, object: object}
	p.Ready = object.DeletionTimestamp == nil && slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	for i, c := range object.Spec.Containers {
		if j := slices.IndexFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.Name == "admin" }); j >= 0 {
			p.server, p.AdminPort = &object.Spec.Containers[i], c.Ports[j].ContainerPort
			return p, true
		}
	}
	return p, false
}

func newInstall(namespace string, pods []Pod, configMaps container.ConfigMaps) *Install {
	first := func(a, b bool) int {
		rank := map[bool]int{true: -1}
		return rank[a] - rank[b]
	}
	slices.SortFunc(pods, func(a, b Pod) int {
		return cmp.Or(first(a.Running, b.Running), first(a.Scaler, b.Scaler), first(a.Ready, b.Ready),
			b.object.CreationTimestamp.Compare(a.object.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	config, err := readConfig(container.Resolve(pods[0].server, namespace, configMaps))
	in := &Install{Config: config}
	if err != nil {
		in = Default(fmt.Errorf("cannot read the flags of the pod %s/%s: %w", namespace, pods[0].Name, err))
	}
	in.Namespace, in.Pods = namespace, pods
	return in
}

// Account returns the service account of the scalers, or of the other pods. It is empty if there are none.
func (in *Install) Account(scaler bool) string {
	for _, p := range in.Pods {
		if p.Scaler == scaler {
			return cmp.Or(p.object.Spec.ServiceAccountName, "default")
		}
	}
	return ""
}

// readConfig parses the flags as an activator's, since those include a scaler's.
func readConfig(inv container.Invocation) (config.Flags, error) {
	var errs []error
	for _, source := range inv.UnreadSources {
		errs = append(errs, fmt.Errorf("some may come from %s", source))
	}
	known := func(text string) string {
		if container.Unresolved(text) {
			errs = append(errs, fmt.Errorf("the value of %s is not known", text))
		}
		return text
	}
	args := slices.Concat(inv.Command[min(1, len(inv.Command)):], inv.Args)
	for _, arg := range args {
		known(arg)
	}
	flags, err := config.Parse(config.Activator, args, func(name string) string { return known(inv.Env[name]) })
	return flags, cmp.Or(append(errs, err)...)
}
