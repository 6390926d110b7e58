// Package container works out the command line and the environment that a
// container starts with, as the kubelet would. It reads no Secret.
package container

import (
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rouse-scaler/rouse/internal/kube"
)

// An Invocation is a container's command line and environment. A variable whose
// value cannot be known is left as "$(NAME)", wherever it occurs.
type Invocation struct {
	// Command is empty if the image's own is used.
	Command, Args []string
	Env           map[string]string
	// PostStart is the command of that hook, if it has one.
	PostStart []string
	// UnreadSources names the sources of envFrom that could not be read.
	UnreadSources []string
}

// Unresolved reports whether text depends on a value that could not be found.
func Unresolved(text string) bool { return strings.ContainsAny(text, "$`") }

// ConfigMaps returns a ConfigMap's data by name, or false if it cannot be read.
type ConfigMaps func(name string) (map[string]string, bool)

// ConfigMapsIn reads the ConfigMaps of a namespace from the cluster.
func ConfigMapsIn(ctx context.Context, c *kube.Client, namespace string) ConfigMaps {
	return func(name string) (map[string]string, bool) {
		m, err := kube.Get[corev1.ConfigMap](ctx, c, kube.ConfigMaps, namespace, name)
		return m.Data, err == nil || apierrors.IsNotFound(err)
	}
}

// Resolve returns the invocation of a container in a namespace.
func Resolve(c *corev1.Container, namespace string, configMaps ConfigMaps) Invocation {
	inv := Invocation{Env: map[string]string{}}
	for _, from := range c.EnvFrom {
		if from.SecretRef != nil {
			inv.UnreadSources = append(inv.UnreadSources, "the Secret "+from.SecretRef.Name)
		} else if from.ConfigMapRef != nil {
			data, ok := configMaps(from.ConfigMapRef.Name)
			if !ok {
				inv.UnreadSources = append(inv.UnreadSources, "the ConfigMap "+from.ConfigMapRef.Name)
			}
			for name, value := range data {
				inv.Env[from.Prefix+name] = value
			}
		}
	}
	for _, v := range c.Env {
		value := "$(" + v.Name + ")"
		switch from := v.ValueFrom; {
		case from == nil:
			value = inv.expand(v.Value)
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			value = namespace
		case from.ConfigMapKeyRef != nil:
			if data, ok := configMaps(from.ConfigMapKeyRef.Name); ok {
				if value, ok = data[from.ConfigMapKeyRef.Key]; !ok {
					continue
				}
			}
		}
		inv.Env[v.Name] = value
	}
	words := slices.Concat(c.Command, c.Args)
	for i, word := range words {
		words[i] = inv.expand(word)
	}
	inv.Command, inv.Args = slices.Clip(words[:len(c.Command)]), words[len(c.Command):]
	if hooks := c.Lifecycle; hooks != nil && hooks.PostStart != nil && hooks.PostStart.Exec != nil {
		inv.PostStart = hooks.PostStart.Exec.Command
	}
	return inv
}

var reference = regexp.MustCompile(`\$\$|\$\([^()]*\)`)

func (inv *Invocation) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(ref string) string {
		if ref == "$$" {
			return "$"
		}
		if value, ok := inv.Env[ref[2:len(ref)-1]]; ok {
			return value
		}
		return ref
	})
}
