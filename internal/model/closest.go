package model

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns up to three of the known names that the writer of typed may
// have meant, best first.
func Closest(typed string, known iter.Seq[string]) []string {
	type match struct {
		name     string
		distance int
	}
	typed = strings.ToLower(typed)
	tolerance := min(max(len(typed)/3, 1), 4)
	var matches []match
	for name := range known {
		lower := strings.ToLower(name)
		gap := max(len(lower)-len(typed), len(typed)-len(lower))
		distance := gap
		if gap <= tolerance {
			distance = levenshtein.ComputeDistance(typed, lower)
		}
		// "llama" for "meta/llama:8b" is a long way off by edits alone.
		partial := min(len(typed), len(lower)) >= 4 && (strings.Contains(lower, typed) || strings.Contains(typed, lower))
		if distance <= tolerance || partial {
			matches = append(matches, match{name, distance})
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.name, b.name))
	})
	var names []string
	for _, m := range matches[:min(len(matches), 3)] {
		names = append(names, m.name)
	}
	return names
}
