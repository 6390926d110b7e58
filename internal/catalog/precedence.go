package catalog

import (
	"cmp"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Claimant is a ScaledObject, as far as its right to a contested name goes.
type Claimant struct {
	Ref     model.Ref
	Created time.Time
	// Invalid is set if its settings never parsed, so that its name is a guess.
	Invalid bool
}

// ComparePrecedence orders the entries of a Content: valid before invalid, then
// by the order of the watched namespaces, then the older first.
func ComparePrecedence(namespaces []string, a, b Claimant) int {
	rank := func(c Claimant) int {
		if c.Invalid {
			return len(namespaces) + 1
		} else if i := slices.Index(namespaces, c.Ref.Namespace); i >= 0 {
			return i
		}
		return len(namespaces)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Created.Compare(b.Created))
}
