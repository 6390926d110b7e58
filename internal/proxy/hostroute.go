package proxy

import (
	"errors"
	"net/http"
	"slices"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/body"
	"github.com/rouse-scaler/rouse/internal/proxy/memory"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// matchRoute returns the model whose hosts or pathPrefix take the request, or
// nil. The request is from then on read as that model's.
func (x *exchange) matchRoute(s scope) *catalog.Model {
	table := x.Catalog.Table()
	m, ok := table.Route(model.PlainHost(x.r.Host), x.route.Path, s.allows)
	if !ok || m.ByHost() && x.yields(m, table, s) {
		return nil
	}
	x.route.Enter(m.Settings)
	return m.Model
}

// yields reports whether a route by host must leave the request to others.
// Anyone can write the name of the shared endpoint into hosts, or a wildcard.
func (x *exchange) yields(m catalog.Match, table *catalog.Table, s scope) bool {
	api, foreign := model.IsAPIPath(x.route.Path), table.HasModelsOutside(m.Key.Namespace)
	// A catch-all must not take the calls with which clients find other namespaces' models.
	if m.Wildcard() && foreign && x.route.Discovers() {
		return true
	}
	switch x.route.Kind {
	case route.ListModels, route.ShowModel, route.OllamaRunning:
		if x.route.Universal || !m.Settings.Plain || m.Wildcard() && api && table.HasModelsOutside("") {
			return true
		}
	case route.Health:
		if x.route.Path == "/healthz" || x.route.Path == "/readyz" || m.Wildcard() && api && x.route.Universal && x.r.Method != http.MethodOptions {
			return true
		}
	default:
	}
	// A body is searched only if it could name a model with the better claim.
	if api && foreign || m.Wildcard() && table.HasModelsOutside("") {
		// What is too large to search may be another namespace's secret. Any other
		// body that names no model is the service's business.
		err := x.route.FindName()
		if api && foreign && (errors.Is(err, body.ErrTooLarge) || errors.Is(err, memory.ErrNoRoom)) {
			return true
		}
	} else {
		x.route.FindNameOutsideBody()
	}
	name := x.route.Name
	named := s.findTagged(table, name)
	switch {
	case named == nil || named == m.Model:
		return false
	case m.Wildcard():
		return true
	}
	hasOwn := scope{m.Key.Namespace}.findTagged(table, name) != nil
	return named.Key.Namespace != m.Key.Namespace && (!hasOwn || named.Precedes(m.Model))
}

func (s scope) allows(namespace string) bool {
	return slices.Contains(s, "") || slices.Contains(s, namespace)
}
