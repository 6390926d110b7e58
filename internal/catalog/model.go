package catalog

import (
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Model is what clients ask for by name. One workload serves it, or several
// that are its variants. It never changes once its table is published.
type Model struct {
	Key model.Key
	// Settings, Created and Missing are those of the first variant. Its settings
	// govern what the variants share, such as the window and the timeouts.
	Settings *model.Settings
	Created  time.Time
	Missing  error

	Variants []*Workload
	// Scaled are the workloads that the model's requests size: its variants, and
	// the roles that follow them. It is empty for the model of a role.
	Scaled []*Workload
	// NameConflicts counts the model's names and routes that lead to another model.
	NameConflicts int

	rank int // Lower for the model that gets a contested name.
}

func newModel(first *Workload) *Model {
	first.Model = &Model{
		Key: first.Key(), Settings: &first.Settings, Created: first.Created, Missing: first.Missing,
		Variants: []*Workload{first}, rank: first.rank,
	}
	return first.Model
}

// Live reports whether the model's workload exists.
func (m *Model) Live() bool { return m.Missing == nil }

// IsRole reports whether the model only names the series of a role, which
// follows another workload and takes no requests.
func (m *Model) IsRole() bool { return m.Settings.Follows != "" }

// SleptAt returns when the model was last put to sleep, or the zero time.
func (m *Model) SleptAt() time.Time { return m.first().Orders.SleptAt }

// Pooled reports whether a pool has a say in any of the model's variants.
func (m *Model) Pooled() bool {
	return slices.ContainsFunc(m.Variants, func(w *Workload) bool { return w.Group != nil })
}

// Precedes reports whether m has the better claim to a name that both want.
func (m *Model) Precedes(other *Model) bool { return m.rank < other.rank }

// Variant returns the model's workload of a name, or nil.
func (m *Model) Variant(name string) *Workload {
	for _, w := range m.Variants {
		if w.Ref.Name == name {
			return w
		}
	}
	return nil
}

// first returns the variant that warnings about the whole model are shown on.
func (m *Model) first() *Workload { return m.Variants[0] }
