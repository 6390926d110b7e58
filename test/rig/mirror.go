package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// InstallMirror runs the activator of deploy/examples/konduktor.yaml, with that
// file's account and environment, for the Deployments of a new namespace. The
// install has no scalers.
func (r *Rig) InstallMirror(ctx context.Context, namespace string) (*Install, error) {
	in := &Install{rig: r, Namespace: namespace}
	if err := in.startMirror(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("install a mirror: %w", err), in.Close())
	}
	return in, nil
}

func (in *Install) startMirror(ctx context.Context) error {
	manifests, err := os.ReadFile(filepath.Join(in.rig.Root, "deploy", "examples", "konduktor.yaml"))
	if err != nil {
		return err
	}
	shipped, err := deploymentsIn(string(manifests))
	if err != nil {
		return err
	}
	// Unlike kubectl's own apply, the server's can run beside another.
	if _, err := in.rig.Kubectl(ctx, string(manifests), "apply", "--server-side", "--filename=-"); err != nil {
		return err
	}
	if err := in.createNamespace(ctx); err != nil {
		return err
	}
	pod := shipped[0].Spec.Template.Spec
	kubeconfig, err := in.rig.ServiceAccountKubeconfig(ctx, shipped[0].Namespace, pod.ServiceAccountName)
	if err != nil {
		return err
	}

	// The manifest has one port, for traffic, probes and metrics alike.
	addr := cluster.FreeAddr().String()
	p := &Process{Name: "mirror", Addr: addr, AdminAddr: addr, install: in, bin: in.rig.bin, program: "activator", Args: []string{
		"--kubeconfig=" + kubeconfig,
		"--listen=" + addr,
		"--admin-listen=" + cluster.FreeAddr().String(),
		"--grpc-listen=" + cluster.FreeAddr().String(),
	}}
	for _, variable := range pod.Containers[0].Env {
		if variable.Name == "NAMESPACE" {
			variable.Value = in.Namespace
		}
		p.launch.env = append(p.launch.env, variable.Name+"="+variable.Value)
	}
	in.processes, in.Activators = []*Process{p}, []*Process{p}
	if in.traffic, _, err = expose(in.Activators, func(p *Process) string { return p.Addr }); err != nil {
		return err
	}
	return p.Start(ctx)
}
