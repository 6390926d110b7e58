package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Preview returns the table that content would make, to check it.
func Preview(content Content) *Table { return newTable(content, &Table{}, time.Time{}) }

// newTable works out how the entries relate: which share a model, which follow
// which, and who gets a name that several want.
func newTable(content Content, old *Table, now time.Time) *Table {
	n := len(content.Entries)
	t := &Table{
		pools:      content.Pools,
		workloads:  make(map[model.Ref]*Workload, n),
		models:     make(map[model.Key]*Model, n),
		names:      make(map[model.Key]*Model, 2*n),
		only:       map[string]*Model{},
		namespaces: map[string]bool{},
		replaced:   make(chan struct{}),
	}
	for rank, entry := range content.Entries {
		w, status := &Workload{Spec: entry.Spec, id: entry.Ref.String(), rank: rank}, entry.Status
		w.Warnings = slices.Clip(w.Warnings)
		w.status.Store(&status)
		t.all, t.workloads[w.Ref] = append(t.all, w), w
		if w.Settings.Follows == "" {
			t.addVariant(w)
		}
	}
	for _, w := range t.all {
		if w.Settings.Follows != "" {
			t.addRole(w)
		}
	}
	t.formGroups()
	for _, w := range t.all {
		w.Initial = model.InitialSize{Replicas: w.Status().Replicas, At: now}
		// A window that has grown reads low until it fills, as a new one does.
		if before := old.Workload(w.Ref); before != nil && before.Live() && before.Key() == w.Key() && before.Settings.Window >= w.Settings.Window {
			w.Initial = before.Initial
		}
		if w.Live() {
			w.SizedBy.Scaled = append(w.SizedBy.Scaled, w)
		}
		if m := t.models[w.Key()]; m != nil && m.first() == w {
			t.publish(m)
		}
	}
	for _, m := range t.live {
		if name := m.Settings.FallbackModel; name != "" && t.Find(m.Key.Namespace, name) == nil {
			m.first().warnf("fallbackModel %q is not a model in namespace %s", name, m.Key.Namespace)
		}
		if m.Settings.Sharing == model.SharedByWeight && m.totalWeight() == 0 {
			m.first().warnf("every trafficWeight of the model is 0, so none can be drained, and they count as equal")
		}
	}
	return t
}

// addVariant gives w a new model, or a share of an earlier workload's.
func (t *Table) addVariant(w *Workload) {
	sharing := w.Settings.Sharing
	switch m := t.models[w.Key()]; {
	case m == nil, sharing != model.Unshared && m.Settings.Sharing != model.Unshared && !m.Live():
		t.models[w.Key()] = newModel(w)
	case sharing == model.Unshared || m.Settings.Sharing == model.Unshared:
		w.reject("model", w.Settings.Model,
			fmt.Errorf("is already served by %s; to share it, set cost or trafficWeight on both", m.first().Ref))
	case sharing != m.Settings.Sharing:
		w.reject("model", w.Settings.Model, fmt.Errorf("is shared by %s through %s, which cannot be mixed with %s",
			m.first().Ref, m.Settings.Sharing, sharing))
	case w.Missing == nil:
		w.Model, m.Variants = m, append(m.Variants, w)
		plain := m.Settings.Plain && w.Settings.Plain // If one variant states a model, all serve it.
		for _, v := range m.Variants {
			v.Settings.Plain = plain
		}
		if keys := m.Settings.SharedDifferences(&w.Settings); keys != nil {
			w.warnf("%s: variants share these, and those of %s apply", strings.Join(keys, ", "), m.first().Ref)
		}
		w.Settings.Window = m.Settings.Window
		w.Settings.IdleTimeout = m.Settings.IdleTimeout
		w.Settings.WakeTimeout = m.Settings.WakeTimeout
	}
	w.SizedBy = w.Model
}

// addRole ties a role to its leader, if its chain of leaders has an end.
func (t *Table) addRole(w *Workload) {
	// Roles often name one model, and each needs series of its own.
	for name := w.Ref.Name; t.models[w.Key()] != nil; name += "-role" {
		w.Settings.Model = name
	}
	leaderOf := func(role *Workload) *Workload {
		return t.workloads[model.Ref{Namespace: role.Ref.Namespace, Name: role.Settings.Follows}]
	}
	root, chain := w, []string{w.Ref.Name}
	for root.Settings.Follows != "" {
		name := root.Settings.Follows
		var err error
		switch root = leaderOf(root); {
		case slices.Contains(chain, name):
			err = fmt.Errorf("makes a cycle: %s → %s", strings.Join(chain, " → "), name)
		case root == nil:
			err = fmt.Errorf("no object named %q in namespace %s has a trigger for Rouse", name, w.Ref.Namespace)
		case root.Settings.Follows == "" && !root.Live():
			err = fmt.Errorf("%s cannot be scaled", root.Ref)
		}
		if err != nil {
			w.reject("follows", w.Settings.Follows, err)
			return
		}
		chain = append(chain, name)
	}
	w.Leader, w.SizedBy, t.models[w.Key()] = leaderOf(w), root.Model, newModel(w)
}

// publish makes a model reachable.
func (t *Table) publish(m *Model) {
	if m.Live() {
		t.live = append(t.live, m)
	}
	if m.IsRole() {
		return
	}
	if !m.Settings.Plain {
		t.namespaces[m.Key.Namespace] = true
	}
	for name := range m.Settings.Names() {
		t.claim(m, name)
	}
	if m.Settings.Routed {
		t.routes.add(m)
	}
	if m.Live() && !m.Settings.Routed {
		for _, namespace := range []string{"", m.Key.Namespace} {
			if _, several := t.only[namespace]; several {
				t.only[namespace] = nil
			} else {
				t.only[namespace] = m
			}
		}
	}
}

// claim gives m a name in its namespace and across all of them, unless an earlier model has it.
func (t *Table) claim(m *Model, name string) {
	for _, namespace := range []string{m.Key.Namespace, ""} {
		key := model.Key{Namespace: namespace, Name: name}
		switch owner := t.names[key]; {
		case owner == nil || owner == m:
			t.names[key] = m
			continue
		case namespace == "":
			m.first().warnf("the name %q leads to %s; reach this model under /namespaces/%s", name, owner.first().Ref, m.Key.Namespace)
		default:
			m.first().warnf("the name %q leads to %s", name, owner.first().Ref)
		}
		m.NameConflicts++
		return
	}
}
