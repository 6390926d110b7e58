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
	// Version, if set, is the commit of an earlier release. The processes start
	// with its binaries and the arguments in its manifests, until [Process.Upgrade].
	Version string
	// Namespace is created for the models, and is the only one watched. If it is
	// empty, the models go to "default" and all namespaces are watched.
	Namespace string
	// Activators and Scalers replace the manifests' replicas, unless they are zero.
	Activators, Scalers int
	// ScaleDown gives the programs --direct-scale-down, and its rights in Namespace.
	ScaleDown bool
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
	processes []*Process
	traffic   *cluster.Service
	keda      *cluster.Service
}

// Install returns once every process is ready and every report is arriving.
func (r *Rig) Install(ctx context.Context, cfg Config) (*Install, error) {
	in := &Install{rig: r, Namespace: cmp.Or(cfg.Namespace, metav1.NamespaceDefault)}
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
	if cfg.ScaleDown {
		cfg.Args = append(slices.Clip(cfg.Args), "--direct-scale-down")
		if err := in.allowScaleDown(ctx); err != nil {
			return err
		}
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

// allowScaleDown grants the rights of --direct-scale-down in the models' namespace
// alone. All installs share an account, and the others must do without them.
func (in *Install) allowScaleDown(ctx context.Context) error {
	rbac, err := in.rig.DirectScaleDownRBAC()
	if err == nil {
		_, err = in.Kubectl(ctx, strings.Replace(rbac, "kind: ClusterRoleBinding", "kind: RoleBinding", 1), "apply", "--server-side", "--filename=-")
	}
	return err
}

// addProcesses makes a process of each pod that a Deployment would have.
func (in *Install) addProcesses(ctx context.Context, cfg Config, d *appsv1.Deployment) error {
	pod := d.Spec.Template.Spec
	kubeconfig, err := in.rig.ServiceAccountKubeconfig(ctx, d.Namespace, pod.ServiceAccountName)
	if err != nil {
		return err
	}
	container := pod.Containers[0]
	program := path.Base(container.Command[0])
	args := slices.Concat(container.Args, []string{"--kubeconfig=" + kubeconfig, "--claim=127.0.0.1", "--shutdown-delay=1s"})
	var env []string
	if cfg.Release != "" {
		if args, err = in.rig.mountSecrets(ctx, d, args); err != nil {
			return err
		}
		for _, variable := range container.Env {
			env = append(env, variable.Name+"="+variable.Value)
		}
	} else if cfg.Namespace != "" {
		args = append(args, "--namespace="+cfg.Namespace)
	}
	replicas := map[string]int{"activator": cfg.Activators, "scaler": cfg.Scalers}[program]

	for i := range cmp.Or(replicas, int(*d.Spec.Replicas)) {
		p := &Process{Name: fmt.Sprintf("%s-%d", program, i), Args: slices.Clone(args), install: in, program: program, env: env}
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
