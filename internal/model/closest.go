package model

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Closest returns up to three of the known names, of models or objects, that the
// writer of typed may have meant, best first.
func Closest(typed string, known iter.Seq[string]) []string {
	type match struct {
		name     string
		distance int
	}
	typed = strings.ToLower(typed)
	var matches []match
	for name := range known {
		lower := strings.ToLower(name)
		// "llama" for "meta/llama:8b" is a long way off by edits alone.
		if edits, ok := slip(typed, lower); ok || hasPart(lower, typed) || hasPart(typed, lower) {
			matches = append(matches, match{name, edits})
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

// hasPart reports whether part is in name, and is more than some letters of a word.
func hasPart(name, part string) bool {
	const shortest = 4
	before, after, found := strings.Cut(name, part)
	if !found || len(part) < shortest {
		return false
	}
	startsWord := strings.TrimRightFunc(before, unicode.IsLetter) == before
	endsWord := strings.TrimLeftFunc(after, unicode.IsLetter) == after
	return startsWord && endsWord
}

// slip returns the edits between two words, and whether so few pass for a slip of the hand.
// Where they do not, it may return too few.
func slip(typed, word string) (edits int, ok bool) {
	const long = 9 // Letters, from which a word can take two edits and still be itself.
	tolerance := 1
	if len(typed) >= long {
		tolerance = 2
	}
	if gap := max(len(word)-len(typed), len(typed)-len(word)); gap > tolerance {
		return gap, false
	}
	edits = levenshtein.ComputeDistance(typed, word)
	if edits == 2 && swapsNeighbours(typed, word) {
		edits = 1
	}
	return edits, edits <= tolerance
}

func swapsNeighbours(a, b string) bool {
	for i := 0; i+1 < min(len(a), len(b)); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

var keySeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// Misspelt returns the known key that typed is another spelling of, or "". It is stricter
// than Closest, since a key that merely looks alike does something else.
func Misspelt(typed string, known []string) string {
	typed = strings.ToLower(keySeparators.Replace(typed))
	best := ""
	fewest := 0
	for _, key := range known {
		edits, ok := keySlip(typed, strings.ToLower(keySeparators.Replace(key)))
		if ok && (best == "" || edits < fewest) {
			best = key
			fewest = edits
		}
	}
	return best
}

func keySlip(typed, key string) (edits int, ok bool) {
	isOpposite := strings.Replace(typed, "min", "max", 1) == strings.Replace(key, "min", "max", 1)
	switch {
	case typed == key:
		return 0, true
	case typed == "" || key == "" || typed[0] != key[0] || isOpposite:
		return 0, false
	case strings.HasPrefix(key, typed) && 4*len(typed) >= 3*len(key): // It was cut short.
		return len(key) - len(typed), true
	}
	return slip(typed, key)
}

// UnknownKey says that key is none of the known ones, which must all be valid in its place.
func UnknownKey(key string, known []string) error {
	if meant := Misspelt(key, known); meant != "" {
		return fmt.Errorf("unknown key; did you mean %s?", meant)
	}
	return fmt.Errorf("unknown key; the keys are %s", strings.Join(known, ", "))
}
