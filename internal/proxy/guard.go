package proxy

import (
	"errors"
	"strings"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// guard refuses a route that the clients of m may not call.
func (x *exchange) guard(m *catalog.Model) error {
	routed := m == x.routed
	if routed && m.Settings.Plain {
		return nil // The paths of a plain service mean whatever it likes.
	}
	guard := route.Guard{
		Allowed: x.AllowedRoutes,
		Routes:  m.Settings.Routes,
		Prefix:  strings.ToLower(m.Settings.PathPrefix),
		Page:    routed,
	}
	if !routed {
		guard.Name = x.route.Name // A route would take any text for one.
	}
	return guard.Check(x.route)
}

// guardEarly refuses a management route before the body is read. Whether any
// other may pass depends on the model.
func (x *exchange) guardEarly() error {
	var err error
	if x.routed != nil {
		err = x.guard(x.routed)
	} else {
		err = x.guardWithoutModel()
	}
	if errors.Is(err, route.ErrManagement) {
		return err
	}
	return nil
}

func (x *exchange) guardWithoutModel() error {
	return route.Guard{Allowed: x.AllowedRoutes}.Check(x.route)
}
