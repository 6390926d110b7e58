// Package model defines what identifies a model and what configures it. It has
// the one parser of settings, for trigger metadata and the model file alike.
package model

import "strings"

// A Key identifies a model by the name that clients send.
type Key struct {
	Namespace string
	Name      string
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// A Ref identifies a Kubernetes object, or the file entry that plays its part.
// It is how KEDA names what it asks about.
type Ref struct {
	Namespace string
	Name      string
}

func (r Ref) String() string { return r.Namespace + "/" + r.Name }

// ToggleLatest gives the other spelling of a name whose tag Ollama implies.
func ToggleLatest(name string) string {
	if bare, ok := strings.CutSuffix(name, ":latest"); ok {
		return bare
	}
	return name + ":latest"
}
