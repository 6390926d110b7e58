package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// A Shape is one of the ways in which Rouse is shipped.
type Shape int

// The shapes.
const (
	Split    Shape = iota // activators that report to scalers; the default
	AllInOne              // an activator that answers KEDA itself
)

// Shapes lists every shape.
var Shapes = []Shape{Split, AllInOne}

func (s Shape) String() string { return [...]string{Split: "split", AllInOne: "all-in-one"}[s] }

// Manifests returns the shipped YAML that installs a shape.
func (r *Rig) Manifests(shape Shape) (string, error) { return manifestsIn(r.Root, shape) }

func manifestsIn(root string, shape Shape) (string, error) {
	patterns := []string{"*.yaml"}
	if shape == AllInOne {
		patterns = []string{"00-base.yaml", "all-in-one/*.yaml"}
	}
	var documents []string
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(root, "deploy", "manifests", pattern))
		if err != nil {
			return "", err
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				return "", err
			}
			documents = append(documents, string(data))
		}
	}
	return strings.Join(documents, documentBreak), nil
}

func (r *Rig) optionalRBAC(feature string) (string, error) {
	data, err := os.ReadFile(filepath.Join(r.Root, "deploy", "manifests", feature, "rbac.yaml"))
	return string(data), err
}

const documentBreak = "\n---\n"

// applyShape applies a shape's manifests, unless it has before, and returns
// their Deployments as the source tree at root has them. The cluster never
// schedules those Deployments' pods.
func (r *Rig) applyShape(ctx context.Context, shape Shape, root string) ([]appsv1.Deployment, error) {
	manifests, err := r.Manifests(shape)
	if err != nil {
		return nil, err
	}
	// All installs share an account, and any of them may be given --pool.
	pools, err := r.optionalRBAC("pools")
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.applied[shape] {
		if err := r.Apply(ctx, manifests+documentBreak+pools); err != nil {
			return nil, err
		}
		r.applied[shape] = true
	}
	if manifests, err = manifestsIn(root, shape); err != nil {
		return nil, err
	}
	return deploymentsIn(manifests)
}

func deploymentsIn(manifests string) ([]appsv1.Deployment, error) {
	var found []appsv1.Deployment
	for document := range strings.SplitSeq(manifests, documentBreak) {
		var meta metav1.TypeMeta
		err := yaml.Unmarshal([]byte(document), &meta)
		if err == nil && meta.Kind == "Deployment" {
			var d appsv1.Deployment
			err = yaml.Unmarshal([]byte(document), &d)
			found = append(found, d)
		}
		if err != nil {
			return nil, fmt.Errorf("read the manifests: %w", err)
		}
	}
	return found, nil
}
