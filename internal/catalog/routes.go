package catalog

import (
	"iter"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// routes are the hosts and path prefixes that lead to services and models.
type routes struct {
	// Each list is in order of precedence. The empty host stands for any.
	byPattern     map[pattern][]*Model
	longestPrefix int
}

type pattern struct{ host, prefix string }

func (r *routes) add(routed *Model) {
	if r.byPattern == nil {
		r.byPattern = map[pattern][]*Model{}
	}
	hosts, prefix := routed.Settings.Hosts, routed.Settings.PathPrefix
	if len(hosts) == 0 {
		hosts = []string{""}
	}
	r.longestPrefix = max(r.longestPrefix, len(prefix))
	for _, host := range hosts {
		for m := range r.matches(host, prefix) {
			foreign := m.Key.Namespace != routed.Key.Namespace
			if m.Model != routed && m.host == host && (m.prefix == prefix || foreign && !m.Wildcard()) {
				routed.first().warnf("the route %s%s leads to %s", host, prefix, m.first().Ref)
				routed.NameConflicts++
				break
			}
		}
		r.byPattern[pattern{host, prefix}] = append(r.byPattern[pattern{host, prefix}], routed)
	}
}

// A Match is a route that fits a request.
type Match struct {
	*Model
	pattern
}

// Wildcard reports whether the request's host matched only a wildcard.
func (m Match) Wildcard() bool { return strings.HasPrefix(m.host, "*") }

// ByHost reports whether the route names a host, and so may cover any path.
func (m Match) ByHost() bool { return m.host != "" }

// beats prefers an exact host, then the longer prefix, then the longer wildcard.
func (m Match) beats(other Match) bool {
	if exact := m.ByHost() && !m.Wildcard(); exact != (other.ByHost() && !other.Wildcard()) {
		return exact
	}
	if len(m.prefix) != len(other.prefix) {
		return len(m.prefix) > len(other.prefix)
	}
	return len(m.host) > len(other.host)
}

// matches looks up each way to shorten the host and the path, so its cost does
// not grow with the number of routes.
func (r *routes) matches(host, path string) iter.Seq[Match] {
	hosts := []string{host, "", "*"}
	for i, c := range host {
		if c == '.' && i > 0 {
			hosts = append(hosts, "*"+host[i:])
		}
	}
	return func(yield func(Match) bool) {
		for end := range min(len(path), r.longestPrefix) + 1 {
			if !model.Under(path, path[:end]) {
				continue
			}
			for _, host := range hosts {
				p := pattern{host, path[:end]}
				for _, routed := range r.byPattern[p] {
					if !yield(Match{routed, p}) {
						return
					}
				}
			}
		}
	}
}

// maxHost is the length of the longest DNS name.
const maxHost = 253

// Route returns the longest match among the routes of the namespaces that
// allowed accepts. Where routes of several namespaces fit, the one with
// precedence picks the namespace, so that a newcomer cannot take another's
// traffic with a longer match. A wildcard claims nothing in that way.
func (t *Table) Route(host, path string, allowed func(namespace string) bool) (best Match, ok bool) {
	if len(t.routes.byPattern) == 0 {
		return best, false
	}
	if len(host) > maxHost {
		host = ""
	}
	var owner *Model
	var fits []Match
	for m := range t.routes.matches(host, path) {
		if !allowed(m.Key.Namespace) {
			continue
		}
		fits = append(fits, m)
		if !m.Wildcard() && (owner == nil || m.Precedes(owner)) {
			owner = m.Model
		}
	}
	for _, m := range fits {
		if (owner == nil || m.Key.Namespace == owner.Key.Namespace) && (!ok || m.beats(best)) {
			best, ok = m, true
		}
	}
	return best, ok
}
