package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Kubectl runs kubectl as the administrator and returns its standard output.
// If it fails, the error holds its standard error.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, c.tools.kubectl, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	// Without a home, kubectl keeps its cache and seeks its preferences in the working directory.
	env := []string{"KUBECONFIG=" + c.AdminKubeconfig(), "HOME=" + filepath.Join(c.scratch, "home")}

	exited, err := spawn(cmd, env)
	if err == nil {
		err = <-exited
	}
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), err
}

// Apply creates or updates the objects in a YAML stream.
func (c *Cluster) Apply(ctx context.Context, yaml string) error {
	_, err := c.Kubectl(ctx, yaml, "apply", "--filename=-")
	return err
}
