package proxy

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/apikey"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

// catalogWait is how long a request that beats the first load waits for it.
const catalogWait = 5 * time.Second

// A scope is the namespaces in which a request may find its model, in order.
// The empty namespace stands for all of them, and the empty scope for none.
type scope []string

var everywhere = scope{""}

// authorize comes before anything is read or counted, so that a stranger can
// neither wake a model nor learn its name.
func (x *exchange) authorize() (scope, error) {
	var limit []string
	if x.Keys != nil {
		x.keyProtocol = apikey.Protocol(x.r.Header)
		grant, ok := x.Keys.Check(x.r.Header)
		if !ok {
			return nil, errBadKey
		}
		limit = grant.Namespaces
		x.tenant = grant.Tenant
		x.batch = x.Activator.Tenant(x.tenant).Batch
		x.hasTenants = x.Keys.NamesTenants()
		x.account.SetTenant(x.tenant)
	}
	switch picked := x.route.Namespace; {
	case picked == "" && limit == nil:
		return everywhere, nil
	case picked == "":
		return limit, nil
	case limit == nil || slices.Contains(limit, picked):
		return scope{picked}, nil
	}
	return nil, errWrongNamespace
}

func (x *exchange) awaitCatalog() error {
	for t := x.Catalog.Table(); !t.Loaded(); t = x.Catalog.Table() {
		select {
		case <-t.Replaced():
		case <-x.ctx.Done():
			return context.Cause(x.ctx)
		case <-time.After(catalogWait):
			return errStarting
		}
	}
	return nil
}

// resolve finds the request's model.
func (x *exchange) resolve(s scope) (err error) {
	m := x.routed
	if m == nil {
		m, err = x.byName(s)
	} else if m.Settings.ServedName != "" || len(m.Settings.RenamedAliases) > 0 || m.Settings.FallbackRemote != "" {
		_ = x.route.FindName() // Only to know where to rename, if anywhere.
	}
	_, unreadable := errors.AsType[*route.BodyError](err)
	switch {
	case unreadable, errors.Is(err, errNoModel):
		return cmp.Or(x.guardWithoutModel(), err) // Naming a model would not help a refused route.
	case err != nil:
		return err
	}
	if err := x.guard(m); err != nil {
		return err
	}
	return x.use(m)
}

// resolveChecked is resolve for a call whose answer depends on whether the model is up.
func (x *exchange) resolveChecked(s scope) error {
	if err := x.resolve(s); err != nil {
		return err
	}
	return x.model.AwaitState(x.ctx)
}

// use makes a model the request's, unless it is gone.
func (x *exchange) use(m *catalog.Model) error {
	if !m.Live() {
		return activator.Refused(m, m.Missing)
	}
	x.spec = m
	x.asked = m.Settings.Spelling(x.route.Name)
	x.model = x.Activator.Model(m.Key)
	if x.model == nil {
		return activator.Refused(m, activator.ErrRemoved)
	}
	return nil
}

func (x *exchange) byName(s scope) (*catalog.Model, error) {
	err := x.route.FindName()
	if bad, unreadable := errors.AsType[*route.BodyError](err); err != nil && (!unreadable || !bad.Foreign) {
		return nil, err
	}
	table := x.Catalog.Table()
	if name := x.route.Name; name != "" {
		if m := s.findTagged(table, name); m != nil {
			return m, nil
		}
		return nil, x.notFound(s, table, name)
	}
	// Each message of such a socket names its model, and few servers take one.
	if x.isResponsesSocket() {
		return nil, errUseHTTP
	}
	if m := s.only(table); m != nil && x.impliesModel() {
		return m, nil
	}
	return nil, cmp.Or(err, errNoModel)
}

func (x *exchange) isResponsesSocket() bool {
	return x.route.API == route.Responses && isWebSocket(x.r.Header)
}

// impliesModel reports whether a request that names no model is for the only one.
// A health check is not, since a load balancer asks that of Rouse itself.
func (x *exchange) impliesModel() bool {
	isCheck := x.route.Kind == route.Health || x.route.Kind == route.Greeting
	return !isCheck || x.r.Method == http.MethodPost || x.r.Method == http.MethodOptions
}

// findTagged is find, with or without the tag that Ollama implies. Its listings
// have the tag, and clients take names from there to any API.
func (s scope) findTagged(t *catalog.Table, name string) *catalog.Model {
	if m := s.find(t, name); m != nil {
		return m
	}
	return s.find(t, model.ToggleLatest(name))
}

func (s scope) find(t *catalog.Table, name string) *catalog.Model {
	for _, namespace := range s {
		if m := t.Find(namespace, name); m != nil {
			return m
		}
	}
	return nil
}

func (s scope) only(t *catalog.Table) *catalog.Model {
	var only *catalog.Model
	for _, namespace := range s {
		m, several := t.Only(namespace)
		if several || m != nil && only != nil {
			return nil
		} else if m != nil {
			only = m
		}
	}
	return only
}

// names yields each name that leads to a live model from this scope, once. A
// plain service is not a model to offer.
func (s scope) names(t *catalog.Table) iter.Seq2[string, *catalog.Model] {
	return func(yield func(string, *catalog.Model) bool) {
		for m := range t.Models() {
			for name := range m.Settings.Names() {
				if !m.Settings.Plain && s.find(t, name) == m && !yield(name, m) {
					return
				}
			}
		}
	}
}

// comparedPerSecond bounds the work of suggesting names. Beyond it an unknown
// name gets no suggestion, and so costs less than a request that is served.
const comparedPerSecond = 10_000

func (x *exchange) notFound(s scope, t *catalog.Table, name string) error {
	err := &notFoundError{name: name}
	if len(name) <= model.MaxNameLength && x.suggestions.AllowN(time.Now(), min(t.Len(), x.suggestions.Burst())) {
		err.near = model.Closest(name, func(yield func(string) bool) {
			for known := range s.names(t) {
				if !yield(known) {
					return
				}
			}
		})
	}
	return err
}
