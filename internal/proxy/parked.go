package proxy

import (
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// spareParked answers the calls that ask about or change whether a model with park is
// on its GPU, which is for its pool to decide. As work, they would unpark it for nothing.
func (x *exchange) spareParked() (answered bool, _ error) {
	parks := func(method model.ParkMethod) bool {
		return slices.ContainsFunc(x.spec.Variants, func(w *catalog.Workload) bool { return w.Settings.Park == method })
	}
	switch {
	case parks(model.ParkVLLM) && strings.HasSuffix(x.route.Route, "/is_sleeping"):
		return true, route.ErrManagement
	case parks(model.ParkOllama) && x.route.Unloads():
		x.body.Discard()
		return true, x.ollamaUnloaded()
	}
	return false, nil
}
