package proxy

import (
	"net/http"
	"slices"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/route"
)

// matchRoute returns the object whose hosts or pathPrefix take the request, or
// nil. It strips the prefix, if the object asks for that.
func (x *exchange) matchRoute(s scope) *catalog.Object {
	host := model.PlainHost(x.r.Host)
	if x.Mirror {
		host = unshadow(host)
	}
	table := x.Catalog.Table()
	m, ok := table.Route(host, x.route.Path, s.allows)
	if !ok || m.ByHost() && x.yields(m, table, s) {
		return nil
	}
	if m.Settings.StripPrefix {
		x.route.Strip(m.Settings.PathPrefix)
	}
	return m.Object
}

// yields reports whether a route by host must leave the request to others.
// Anyone can write the name of the shared endpoint into hosts, or a wildcard.
func (x *exchange) yields(m catalog.Match, table *catalog.Table, s scope) bool {
	switch x.route.Kind {
	case route.ListModels, route.ShowModel:
		return true
	case route.Passive:
		if x.route.Path == "/healthz" || x.route.Path == "/readyz" || m.Wildcard() && model.IsAPIPath(x.route.Path) && x.r.Method != http.MethodOptions {
			return true
		}
	default:
	}
	// Only the model APIs are worth reading a body for, and only if it could
	// name a model that has the better claim.
	if model.IsAPIPath(x.route.Path) && (m.Wildcard() || !table.OnlyNamespace(m.Ref.Namespace)) {
		_ = x.route.FindName() // A body that names no model is the service's business.
	} else {
		x.route.FindNameOutsideBody()
	}
	name := x.route.Name
	named := s.find(table, name)
	switch {
	case named == nil || named == m.Object:
		return false
	case m.Wildcard():
		return true
	}
	return named.Ref.Namespace != m.Ref.Namespace && (table.Find(m.Ref.Namespace, name) == nil || named.Precedes(m.Object))
}

func (s scope) allows(namespace string) bool {
	return slices.Contains(s, "") || slices.Contains(s, namespace)
}
