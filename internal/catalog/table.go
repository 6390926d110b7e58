package catalog

import (
	"iter"
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Table is a snapshot of the catalog.
type Table struct {
	all     []*Object
	live    []*Object // One for each model: its primary variant.
	objects map[model.Ref]*Object
	models  map[model.Key]*Object
	// names maps a name, within a namespace, to its model. Under the empty
	// namespace is the model that has the name for clients that pick none.
	names map[model.Key]*Object
	// only maps a namespace, or again the empty one, to its one live model; to
	// nil if it has several.
	only       map[string]*Object
	pools      model.Pools
	gangs      []Gang
	routes     routes
	namespaces map[string]bool // Those that have models.

	superseded chan struct{}
}

// Loaded reports whether the source has filled the table yet.
func (t *Table) Loaded() bool { return t.objects != nil }

// Superseded is closed once there is a newer table.
func (t *Table) Superseded() <-chan struct{} { return t.superseded }

// Object returns the object that KEDA knows as ref, or nil.
func (t *Table) Object(ref model.Ref) *Object { return t.objects[ref] }

// Find returns the object that a client reaches by a name or an alias, or nil.
// The empty namespace stands for all of them.
func (t *Table) Find(namespace, name string) *Object {
	return t.names[model.Key{Namespace: namespace, Name: name}]
}

// Model returns the live model with exactly this key, or nil.
func (t *Table) Model(key model.Key) *Object {
	if o := t.models[key]; o != nil && o.Live() {
		return o
	}
	return nil
}

// Only returns the live model of a namespace, unless it has none or several.
func (t *Table) Only(namespace string) (o *Object, several bool) {
	o, some := t.only[namespace]
	return o, some && o == nil
}

// HasModelsOutside reports whether another namespace has anything but plain services.
func (t *Table) HasModelsOutside(namespace string) bool {
	return len(t.namespaces) > 1 || len(t.namespaces) == 1 && !t.namespaces[namespace]
}

// Objects yields every object, those that cannot be served too.
func (t *Table) Objects() iter.Seq[*Object] { return slices.Values(t.all) }

// Models yields the live models, each as its primary variant.
func (t *Table) Models() iter.Seq[*Object] { return slices.Values(t.live) }
