package catalog

import (
	"iter"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Table is a snapshot of the catalog.
type Table struct {
	all       []*Workload
	live      []*Workload // One for each model: its primary variant.
	workloads map[model.Ref]*Workload
	models    map[model.Key]*Workload
	// names maps a name, within a namespace, to its model. Under the empty
	// namespace is the model that has the name for clients that pick none.
	names map[model.Key]*Workload
	// only maps a namespace, or again the empty one, to its one live model; to
	// nil if it has several.
	only       map[string]*Workload
	pools      model.Pools
	groups     []Group
	routes     routes
	namespaces map[string]bool // Those that have models.

	replaced chan struct{}
}

// Loaded reports whether the source has filled the table yet.
func (t *Table) Loaded() bool { return t.workloads != nil }

// Replaced is closed once there is a newer table.
func (t *Table) Replaced() <-chan struct{} { return t.replaced }

// Workload returns the object that KEDA knows as ref, or nil.
func (t *Table) Workload(ref model.Ref) *Workload { return t.workloads[ref] }

// Find returns the object that a client reaches by a name or an alias, or nil.
// The empty namespace stands for all of them.
func (t *Table) Find(namespace, name string) *Workload {
	return t.names[model.Key{Namespace: namespace, Name: name}]
}

// Model returns the live model with exactly this key, or nil.
func (t *Table) Model(key model.Key) *Workload {
	if o := t.models[key]; o != nil && o.Live() {
		return o
	}
	return nil
}

// Only returns the live model of a namespace, unless it has none or several.
func (t *Table) Only(namespace string) (o *Workload, several bool) {
	o, some := t.only[namespace]
	return o, some && o == nil
}

// HasModelsOutside reports whether another namespace has anything but plain services.
func (t *Table) HasModelsOutside(namespace string) bool {
	return len(t.namespaces) > 1 || len(t.namespaces) == 1 && !t.namespaces[namespace]
}

// Workloads yields every object, those that cannot be served too.
func (t *Table) Workloads() iter.Seq[*Workload] { return slices.Values(t.all) }

// Models yields the live models, each as its primary variant.
func (t *Table) Models() iter.Seq[*Workload] { return slices.Values(t.live) }
