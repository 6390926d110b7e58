package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Preview returns the table that content would make, to check it.
func Preview(content Content) *Table { return newTable(content, &Table{}, time.Time{}) }

// newTable works out how the specs relate: which share a model, which follow
// which, and who gets a name that several want.
func newTable(content Content, old *Table, now time.Time) *Table {
	specs := content.Entries
	t := &Table{
		pools:      content.Pools,
		workloads:  make(map[model.Ref]*Workload, len(specs)),
		models:     make(map[model.Key]*Workload, len(specs)),
		names:      make(map[model.Key]*Workload, 2*len(specs)),
		only:       map[string]*Workload{},
		namespaces: map[string]bool{},
		replaced:   make(chan struct{}),
	}
	for rank, spec := range specs {
		o, workload := &Workload{Spec: spec.Spec, id: spec.Ref.String(), rank: rank}, spec.Status
		o.Warnings = slices.Clip(o.Warnings)
		o.status.Store(&workload)
		t.all, t.workloads[o.Ref] = append(t.all, o), o
		if o.Settings.Follows == "" {
			t.join(o)
		}
	}
	for _, o := range t.all {
		if o.Settings.Follows != "" {
			t.follow(o)
		}
	}
	t.formGroups()
	for _, o := range t.all {
		o.Initial = model.InitialSize{Replicas: o.Status().Replicas, At: now}
		// A window that has grown reads low until it fills, as a new one does.
		if before := old.Workload(o.Ref); before != nil && before.Live() && before.Key() == o.Key() && before.Settings.Window >= o.Settings.Window {
			o.Initial = before.Initial
		}
		if t.models[o.Key()] == o {
			t.publish(o)
		}
	}
	for _, o := range t.live {
		if name := o.Settings.FallbackModel; name != "" && t.Find(o.Ref.Namespace, name) == nil {
			o.warnf("fallbackModel %q is not a model in namespace %s", name, o.Ref.Namespace)
		}
	}
	return t
}

// join gives o a model of its own, or a share of an earlier object's.
func (t *Table) join(o *Workload) {
	first := t.models[o.Key()]
	switch {
	case first == nil, first.Settings.Variant && o.Settings.Variant && first.Missing != nil:
		t.models[o.Key()], o.Variants = o, []*Workload{o}
	case !first.Settings.Variant || !o.Settings.Variant:
		o.reject("model", o.Settings.Model, fmt.Errorf("is already served by %s; to share it, set cost on both", first.Ref))
	case o.Missing == nil:
		variants := append(first.Variants, o)             //nolint:gocritic // Each variant gets the new slice.
		plain := first.Settings.Plain && o.Settings.Plain // One that states the model speaks for all.
		for _, v := range variants {
			v.Variants, v.Settings.Plain = variants, plain
		}
		if keys := first.Settings.SharedDifferences(&o.Settings); keys != nil {
			o.warnf("%s: variants share these, and those of %s apply", strings.Join(keys, ", "), first.Ref)
		}
	}
}

// follow ties a role to its leader, if its chain of leaders has an end.
func (t *Table) follow(o *Workload) {
	// Roles often name one model, and each needs series of its own.
	for name := o.Ref.Name; t.models[o.Key()] != nil; name += "-role" {
		o.Settings.Model = name
	}
	leaderOf := func(o *Workload) *Workload {
		return t.workloads[model.Ref{Namespace: o.Ref.Namespace, Name: o.Settings.Follows}]
	}
	chain := []string{o.Ref.Name}
	for role := o; role.Settings.Follows != ""; {
		name := role.Settings.Follows
		var err error
		switch role = leaderOf(role); {
		case slices.Contains(chain, name):
			err = fmt.Errorf("makes a cycle: %s → %s", strings.Join(chain, " → "), name)
		case role == nil:
			err = fmt.Errorf("no object named %q in namespace %s has a trigger for Rouse", name, o.Ref.Namespace)
		case role.Settings.Follows == "" && !role.Live():
			err = fmt.Errorf("%s cannot be scaled", role.Ref)
		}
		if err != nil {
			o.reject("follows", o.Settings.Follows, err)
			return
		}
		chain = append(chain, name)
	}
	o.Leader = leaderOf(o)
	t.join(o)
}

// publish makes a model reachable.
func (t *Table) publish(o *Workload) {
	if o.Live() {
		t.live = append(t.live, o)
	}
	if o.Leader != nil {
		return
	}
	if !o.Settings.Plain {
		t.namespaces[o.Ref.Namespace] = true
	}
	for name := range o.Settings.Names() {
		t.claim(o, name)
	}
	if o.Settings.Routed {
		t.routes.add(o)
	}
	if o.Live() && !o.Settings.Routed {
		for _, namespace := range []string{"", o.Ref.Namespace} {
			if _, several := t.only[namespace]; several {
				t.only[namespace] = nil
			} else {
				t.only[namespace] = o
			}
		}
	}
}

func (t *Table) claim(o *Workload, name string) {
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
			o.warnf("the name %q leads to %s", name, owner.Ref)
		}
		o.NameConflicts++
		return
	}
}

func (o *Workload) warnf(format string, args ...any) {
	o.Warnings = append(o.Warnings, fmt.Sprintf(format, args...))
}

func (o *Workload) reject(key, value string, err error) {
	o.Invalid = cmp.Or[error](o.Invalid, &model.SettingError{Key: key, Value: value, Err: err})
}
