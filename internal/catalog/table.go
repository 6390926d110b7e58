package catalog

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/policy"
)

// A Table is a snapshot of the catalog.
type Table struct {
	all     []*Object
	live    []*Object
	objects map[model.Ref]*Object
	// names maps a name, within a namespace, to its model. Under the empty
	// namespace is the model that has the name for clients that pick none.
	names map[model.Key]*Object
	// only maps a namespace, or again the empty one, to its one live model; to
	// nil if it has several.
	only map[string]*Object

	superseded chan struct{}
}

func newTable(specs []Spec, old *Table, now time.Time) *Table {
	t := &Table{
		objects:    make(map[model.Ref]*Object, len(specs)),
		names:      make(map[model.Key]*Object, 2*len(specs)),
		only:       map[string]*Object{},
		superseded: make(chan struct{}),
	}
	for _, spec := range specs {
		o, workload := &Object{Definition: spec.Definition}, spec.Workload
		o.Warnings = slices.Clip(o.Warnings)
		o.workload.Store(&workload)
		o.Inherited = policy.Inheritance{Replicas: workload.Replicas, At: now}
		if before := old.Model(o.Key()); before != nil && before.Ref == o.Ref {
			o.Inherited = before.Inherited
		}
		t.add(o)
	}
	for _, o := range t.live {
		if name := o.Settings.FallbackModel; name != "" && t.Find(o.Ref.Namespace, name) == nil {
			o.warnf("fallbackModel %q is not a model in namespace %s", name, o.Ref.Namespace)
		}
	}
	return t
}

func (t *Table) add(o *Object) {
	t.all = append(t.all, o)
	t.objects[o.Ref] = o
	if owner := t.names[o.Key()]; owner != nil {
		o.Invalid = cmp.Or(o.Invalid, fmt.Errorf("model: %q: is already served by %s", o.Settings.Model, owner.Ref))
		return
	}
	o.routed = true
	for name := range o.Settings.Names() {
		t.claim(o, name)
	}
	if o.Live() {
		t.live = append(t.live, o)
		for _, namespace := range []string{"", o.Ref.Namespace} {
			if _, several := t.only[namespace]; several {
				t.only[namespace] = nil
			} else {
				t.only[namespace] = o
			}
		}
	}
}

func (t *Table) claim(o *Object, name string) {
	for _, namespace := range []string{o.Ref.Namespace, ""} {
		key := model.Key{Namespace: namespace, Name: name}
		owner := t.names[key]
		switch {
		case owner == nil || owner == o:
			t.names[key] = o
			continue
		case namespace == "":
			o.warnf("the name %q leads to %s; reach this model under /namespaces/%s", name, owner.Ref, o.Ref.Namespace)
		default:
			o.warnf("the alias %q leads to %s", name, owner.Ref)
		}
		o.Shadowed++
		return
	}
}

func (o *Object) warnf(format string, args ...any) {
	o.Warnings = append(o.Warnings, fmt.Sprintf(format, args...))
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
	if o := t.names[key]; o != nil && o.Live() && o.Key() == key {
		return o
	}
	return nil
}

// Only returns the live model of a namespace, unless it has none or several.
func (t *Table) Only(namespace string) (o *Object, several bool) {
	o, some := t.only[namespace]
	return o, some && o == nil
}

// Objects yields every object, those that cannot be served too.
func (t *Table) Objects() iter.Seq[*Object] { return slices.Values(t.all) }

// Models yields the live models.
func (t *Table) Models() iter.Seq[*Object] { return slices.Values(t.live) }
