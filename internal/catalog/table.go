package catalog

import (
	"iter"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Table is a snapshot of the catalog.
type Table struct {
	all       []*Workload
	live      []*Model
	workloads map[model.Ref]*Workload
	models    map[model.Key]*Model
	// names maps a name, within a namespace, to its model. Under the empty
	// namespace is the model that has the name for clients that pick none.
	names map[model.Key]*Model
	// only maps a namespace, or again the empty one, to its one live model; to
	// nil if it has several.
	only       map[string]*Model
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

// Workload returns the workload that KEDA knows as ref, or nil.
func (t *Table) Workload(ref model.Ref) *Workload { return t.workloads[ref] }

// Find returns the model that a client reaches by a name or an alias, or nil.
// The empty namespace stands for all of them.
func (t *Table) Find(namespace, name string) *Model {
	return t.names[model.Key{Namespace: namespace, Name: name}]
}

// Model returns the live model with exactly this key, or nil.
func (t *Table) Model(key model.Key) *Model {
	if m := t.models[key]; m != nil && m.Live() {
		return m
	}
	return nil
}

// Only returns the live model of a namespace, unless it has none or several.
func (t *Table) Only(namespace string) (m *Model, several bool) {
	m, some := t.only[namespace]
	return m, some && m == nil
}

// HasModelsOutside reports whether another namespace has anything but plain services.
func (t *Table) HasModelsOutside(namespace string) bool {
	return len(t.namespaces) > 1 || len(t.namespaces) == 1 && !t.namespaces[namespace]
}

// Workloads yields every workload, those that cannot be served too.
func (t *Table) Workloads() iter.Seq[*Workload] { return slices.Values(t.all) }

// Models yields the live models.
func (t *Table) Models() iter.Seq[*Model] { return slices.Values(t.live) }

// Len returns the number of live models.
func (t *Table) Len() int { return len(t.live) }

// Has reports whether the table has a workload.
func (t *Table) Has(ref model.Ref) bool { return t.Workload(ref) != nil }
