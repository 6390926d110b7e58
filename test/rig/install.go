package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// Config describes an install. The zero value is the default shape, as shipped.
type Config struct {
	Shape Shape
	// Release, in place of Shape, is a namespace in which Helm has installed the
	// chart. Its Deployments are run with their own environment and Secrets, and
	// watch what they say, whatever Namespace is.
	Release string
	// Version, if set, is the commit of the latest release. The processes start
	// with its binaries and the arguments in its manifests, until [Process.Upgrade].
	Version string
	// Namespace is created for the models, and is the only one watched. If it is
	// empty, the models go to "default" and all namespaces are watched.
	Namespace string
	// Activators and Scalers replace the manifests' replicas, unless they are zero.
	Activators, Scalers int
	// ReadOnly turns direct scaling off, which leaves all of it to KEDA and the HPA.
	ReadOnly bool
	// Args are given to both programs, and the others to one. They come last,
	// and so override the manifests and the rig.
	Args, ActivatorArgs, ScalerArgs []string
}

// An Install is one Rouse: its processes, and the two Services before them.
type Install struct {
	Namespace  string
	Activators []*Process
	// Scalers are the processes that answer KEDA: if all-in-one, the activators.
	Scalers []*Process

	rig       *Rig
	config    Config
	processes []*Process
	traffic   *cluster.Service
	keda      *cluster.Service
}

// Install returns once every process is ready and every report is arriving.
func (r *Rig) Install(ctx context.Context, cfg Config) (*Install, error) {
	in := &Install{rig: r, config: cfg, Namespace: cmp.Or(cfg.Namespace, metav1.NamespaceDefault)}
	if err := in.start(ctx, cfg); err != nil {
		return nil, errors.Join(fmt.Errorf("install Rouse: %w", err), in.Close())
	}
	return in, nil
}

func (in *Install) start(ctx context.Context, cfg Config) error {
	var shipped []appsv1.Deployment
	var err error
	root, bin := in.rig.Root, in.rig.bin
	if cfg.Version != "" {
		if root, err = cluster.Installed("releases/" + cfg.Version); err != nil {
			return err
		}
		bin = path.Join(root, "bin")
	}
	if cfg.Release != "" {
		shipped, err = in.rig.releasedDeployments(ctx, cfg.Release)
	} else {
		shipped, err = in.rig.applyShape(ctx, cfg.Shape, root)
	}
	if err != nil {
		return err
	}
	if err := in.createNamespace(ctx); err != nil {
		return err
	}
	if cfg.ReadOnly {
		cfg.Args = append([]string{"--direct-scale=false", "--direct-scale-down=false"}, cfg.Args...)
	}
	for _, d := range shipped {
		if err := in.addProcesses(ctx, cfg, &d); err != nil {
			return err
		}
	}
	if in.traffic, _, err = expose(in.Activators, func(p *Process) string { return p.Addr }); err != nil {
		return err
	}
	var scalers []string
	if in.keda, scalers, err = expose(in.Scalers, func(p *Process) string { return p.GRPCAddr }); err != nil {
		return err
	}
	for _, p := range in.Activators {
		// With no DNS, this list stands in for the headless Service.
		p.Args = append(p.Args, "--report-to="+strings.Join(scalers, ","))
	}

	var g errgroup.Group
	for _, p := range in.processes {
		p.bin = bin
		p.Args = slices.Concat(p.Args, cfg.Args, map[string][]string{"activator": cfg.ActivatorArgs, "scaler": cfg.ScalerArgs}[p.program])
		g.Go(func() error { return p.Start(ctx) })
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return in.AwaitReports(ctx)
}

// A launch is how a Deployment's pods are started.
type launch struct{ args, env []string }

func (in *Install) launchOf(ctx context.Context, d *appsv1.Deployment) (l launch, err error) {
	pod := d.Spec.Template.Spec
	kubeconfig, err := in.rig.ServiceAccountKubeconfig(ctx, d.Namespace, pod.ServiceAccountName)
	if err != nil {
		return l, err
	}
	container := pod.Containers[0]
	l.args = append(slices.Clip(container.Args), "--kubeconfig="+kubeconfig, "--claim=127.0.0.1", "--shutdown-delay=1s")
	if in.config.Release == "" {
		if in.config.Namespace != "" {
			l.args = append(l.args, "--namespace="+in.config.Namespace)
		}
		return l, nil
	}
	for _, variable := range container.Env {
		l.env = append(l.env, variable.Name+"="+variable.Value)
	}
	l.args, err = in.rig.mountSecrets(ctx, d, l.args)
	return l, err
}

func programOf(d *appsv1.Deployment) string {
	return path.Base(d.Spec.Template.Spec.Containers[0].Command[0])
}

// Roll replaces the processes one by one, with this checkout's binaries and what the
// Deployments of Config.Release now say. It follows a "helm upgrade".
func (in *Install) Roll(ctx context.Context) error {
	deployments, err := in.rig.releasedDeployments(ctx, in.config.Release)
	if err != nil {
		return err
	}
	launches := map[string]launch{}
	for _, d := range deployments {
		if launches[programOf(&d)], err = in.launchOf(ctx, &d); err != nil {
			return err
		}
	}
	for _, p := range in.processes {
		next := launches[p.program]
		p.Args = slices.Concat(next.args, p.Args[len(p.launch.args):])
		p.launch = next
		if err := errors.Join(p.Upgrade(ctx), in.AwaitReports(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// addProcesses makes a process of each pod that a Deployment would have.
func (in *Install) addProcesses(ctx context.Context, cfg Config, d *appsv1.Deployment) error {
	l, err := in.launchOf(ctx, d)
	if err != nil {
		return err
	}
	container, program := d.Spec.Template.Spec.Containers[0], programOf(d)
	replicas := map[string]int{"activator": cfg.Activators, "scaler": cfg.Scalers}[program]

	for i := range cmp.Or(replicas, int(*d.Spec.Replicas)) {
		p := &Process{Name: fmt.Sprintf("%s-%d", program, i), install: in, program: program, launch: l}
		p.Args = slices.Clone(l.args)
		listen := func(flag string) string {
			addr := cluster.FreeAddr().String()
			p.Args = append(p.Args, flag+"="+addr)
			return addr
		}
		for _, port := range container.Ports {
			switch port.Name {
			case "http":
				p.Addr = listen("--listen")
				in.Activators = append(in.Activators, p)
			case "grpc":
				p.GRPCAddr = listen("--grpc-listen")
				in.Scalers = append(in.Scalers, p)
			case "admin":
				p.AdminAddr = listen("--admin-listen")
			}
		}
		in.processes = append(in.processes, p)
	}
	return nil
}

// expose puts a Service before one port of some processes.
func expose(processes []*Process, port func(*Process) string) (_ *cluster.Service, backends []string, _ error) {
	for _, p := range processes {
		backends = append(backends, port(p))
	}
	service, err := cluster.NewService(func(backend string) bool {
		// A frozen process holds up the probe, and so the connection, as it would
		// in the seconds before a kubelet gave up on it.
		return processes[slices.Index(backends, backend)].probe(context.Background()) == nil
	})
	if err != nil {
		return nil, nil, err
	}
	service.SetBackends(backends...)
	return service, backends, nil
}

// AwaitReports waits until every activator reports to every scaler.
func (in *Install) AwaitReports(ctx context.Context) error {
	return Await(ctx, func() error {
		for _, p := range in.Activators {
			metrics, err := p.Metrics(ctx, "")
			if err != nil {
				return err
			}
			if n := int(metrics["rouse_scalers_connected"]); n != len(in.Scalers) {
				return fmt.Errorf("%s reports to %d of %d scalers:\n%s", p.Name, n, len(in.Scalers), p.Log())
			}
		}
		return nil
	})
}

// URL is where clients send their requests.
func (in *Install) URL() string { return "http://" + in.traffic.Addr() }

// ScalerAddress is where KEDA reaches the scalers, whichever of them are running.
func (in *Install) ScalerAddress() string { return in.keda.Addr() }

// Processes returns every process once.
func (in *Install) Processes() []*Process { return slices.Clone(in.processes) }

// Kubectl runs kubectl in the models' namespace, and returns its output.
func (in *Install) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	return in.rig.Kubectl(ctx, stdin, append([]string{"--namespace=" + in.Namespace}, args...)...)
}

// Close kills the processes and deletes the models. It fails if a process has
// ended unasked, or has logged a data race or a panic.
func (in *Install) Close() error {
	var errs []error
	for _, p := range in.processes {
		errs = append(errs, p.close())
	}
	for _, service := range []*cluster.Service{in.traffic, in.keda} {
		if service != nil {
			service.Close()
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return errors.Join(append(errs, in.deleteModels(ctx))...)
}
