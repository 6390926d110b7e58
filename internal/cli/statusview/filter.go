// Package statusview shows a status to a person, or to a script.
package statusview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/model"
)

// A Filter picks models. The zero Filter picks all.
type Filter struct {
	Namespace string
	// Name is an object's, or any by which clients ask for a model, perhaps after its namespace and a slash.
	Name string
}

// Apply returns the part of s that f picks. It fails if no model has the name.
func (f Filter) Apply(s *status.Status) (*status.Status, error) {
	if f == (Filter{}) {
		return s, nil
	}
	part := *s
	part.Models, part.Pools = []status.Model{}, nil
	for _, m := range s.Models {
		if f.matches(m) {
			part.Models = append(part.Models, m)
		}
	}
	if f.Name != "" && len(part.Models) == 0 {
		return nil, f.notFoundError(s.Models)
	}
	for _, p := range s.Pools {
		if slices.ContainsFunc(part.Models, func(m status.Model) bool { return m.Pool == p.Name }) {
			part.Pools = append(part.Pools, p)
		}
	}
	return &part, nil
}

func (f Filter) matches(m status.Model) bool {
	named := func(name string) bool {
		return slices.Contains(names(m), name) || slices.Contains(names(m), model.ToggleLatest(name))
	}
	if name, qualified := strings.CutPrefix(f.Name, m.Namespace+"/"); qualified && named(name) {
		return true
	}
	return (f.Namespace == "" || f.Namespace == m.Namespace) && (f.Name == "" || named(f.Name))
}

func names(m status.Model) []string {
	return slices.Concat([]string{m.Model, m.Name}, m.Aliases, m.Hosts)
}

func (f Filter) notFoundError(models []status.Model) error {
	spellings := map[string]string{} // What to suggest, for each that may have been meant.
	for _, m := range models {
		for _, name := range names(m) {
			qualified := m.Namespace + "/" + name
			if spellings[name] = name; f.Namespace != "" && f.Namespace != m.Namespace {
				spellings[name] = qualified
			}
			if strings.Contains(f.Name, "/") {
				spellings[qualified] = qualified
			}
		}
	}
	text := fmt.Sprintf("no model is named %q", f.Name)
	if f.Namespace != "" {
		text += " in the namespace " + f.Namespace
	}
	var near []string
	for _, name := range model.Closest(f.Name, maps.Keys(spellings)) {
		if name = fmt.Sprintf("%q", spellings[name]); !slices.Contains(near, name) {
			near = append(near, name)
		}
	}
	if near == nil {
		return fmt.Errorf(`%s; if it has a ScaledObject, "rouse check" says why Rouse does not serve it`, text)
	}
	return fmt.Errorf("%s; did you mean %s?", text, strings.Join(near, " or "))
}
