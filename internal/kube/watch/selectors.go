package watch

import (
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// A selectorTree finds the groups whose selectors match a pod. Each selector is
// a path of the labels that it requires, and a pod follows only the branches that
// it has. So the cost does not grow with the selectors, whatever labels they share.
type selectorTree struct {
	groups   []*podGroup // Those whose path ends here.
	branches map[term]*selectorTree
}

// A term requires a label to have a value, or to have any.
type term struct {
	key, value string
	any        bool
}

// mostPaths bounds the paths of one selector, since each "in" multiplies them.
const mostPaths = 64

func (t *selectorTree) add(g *podGroup) {
	ends := []*selectorTree{t}
	requirements, _ := g.selector.Requirements()
	for _, r := range requirements {
		var terms []term
		switch op, values := r.Operator(), r.Values(); {
		case op == selection.NotIn || op == selection.NotEquals || op == selection.DoesNotExist:
			continue // A pod's labels cannot lead to what it lacks.
		case op == selection.Exists || len(ends)*len(values) > mostPaths:
			terms = []term{{key: r.Key(), any: true}}
		default:
			for value := range values {
				terms = append(terms, term{key: r.Key(), value: value})
			}
		}
		var next []*selectorTree
		for _, end := range ends {
			for _, term := range terms {
				next = append(next, end.branch(term))
			}
		}
		ends = next
	}
	for _, end := range ends {
		end.groups = append(end.groups, g)
	}
}

func (t *selectorTree) branch(by term) *selectorTree {
	if t.branches == nil {
		t.branches = map[term]*selectorTree{}
	}
	if t.branches[by] == nil {
		t.branches[by] = new(selectorTree)
	}
	return t.branches[by]
}

// match appends to found the groups that select a pod with these labels.
func (t *selectorTree) match(labels k8slabels.Set, found []*podGroup) []*podGroup {
	if t == nil {
		return found
	}
	for _, g := range t.groups {
		if g.selector.Matches(labels) {
			found = append(found, g)
		}
	}
	for key, value := range labels {
		found = t.branches[term{key: key, value: value}].match(labels, found)
		found = t.branches[term{key: key, any: true}].match(labels, found)
	}
	return found
}
