package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// tools holds the paths of what test/setup.sh installed.
type tools struct {
	etcd, apiServer, controllerManager, kubectl string
	kedaOperator, kedaAdapter, kedaConfig       string
	helm, prometheus                            string
}

// Installed returns the full path of something that test/setup.sh installs.
func Installed(name string) (string, error) {
	root := os.Getenv("ROUSE_TOOLS")
	if root == "" {
		return "", errors.New("ROUSE_TOOLS is not set: run under test/isolate.sh")
	}
	path := filepath.Join(root, name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("run test/setup.sh first: %w", err)
	}
	return path, nil
}

func findTools() (tools, error) {
	var missing error
	find := func(name string) string {
		path, err := Installed(name)
		missing = cmp.Or(missing, err)
		return path
	}
	found := tools{
		etcd:              find("kubernetes/etcd"),
		apiServer:         find("kubernetes/kube-apiserver"),
		controllerManager: find("kubernetes/kube-controller-manager"),
		kubectl:           find("kubernetes/kubectl"),
		helm:              find("kubernetes/helm"),
		prometheus:        find("kubernetes/prometheus"),
		kedaOperator:      find("keda/operator"),
		kedaAdapter:       find("keda/adapter"),
		kedaConfig:        find("keda/src/config"),
	}
	return found, missing
}
