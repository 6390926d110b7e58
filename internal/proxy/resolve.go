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
		var ok bool
		if limit, ok = x.Keys.Check(x.r.Header); !ok {
			return nil, errBadKey
		}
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
		case <-x.r.Context().Done():
			return context.Cause(x.r.Context())
		case <-time.After(catalogWait):
			return errStarting
		}
	}
	return nil
}

// resolve finds the request's model.
func (x *exchange) resolve(s scope) (err error) {
	o := x.routed
	if o == nil {
		o, err = x.byName(s)
	} else if o.Settings.ServedName != "" {
		_ = x.route.FindName() // Only to know where to rename, if anywhere.
	}
	switch {
	case err != nil:
		return err
	case o.Missing != nil:
		return unavailable(o, o.Missing)
	case o != x.routed && o.Settings.PathPrefix != "" && x.guard(o) != nil:
		return errManagement
	}
	if x.object, x.model, x.asked = o, x.Fleet.Model(o.Key()), x.route.Name; x.model == nil {
		return unavailable(o, activator.ErrRemoved)
	}
	return nil
}

func (x *exchange) byName(s scope) (*catalog.Workload, error) {
	err := x.route.FindName()
	bad, unreadable := errors.AsType[*route.BodyError](err)
	// A mirror counts what it can: the request is not its to refuse.
	if err != nil && (!unreadable || !bad.Foreign) && (!x.Mirror || !x.route.FindNameOutsideBody()) {
		return nil, err
	}
	table, name := x.Catalog.Table(), x.route.Name
	o := x.named(table, s)
	if name == "" && !x.Mirror && x.impliesModel() {
		o = s.only(table)
	}
	switch {
	case o != nil:
		return o, nil
	case name == "" || x.Mirror:
		return nil, cmp.Or(err, errNoModel)
	}
	return nil, s.notFound(table, name)
}

// impliesModel reports whether a request that names no model is for the only one.
func (x *exchange) impliesModel() bool {
	return x.r.Method == http.MethodPost || x.r.Method == http.MethodOptions || x.route.Kind == route.LlamaProps || x.route.Kind == route.OllamaVersion
}

// named returns the model that has the name which was found, or nil.
func (x *exchange) named(t *catalog.Table, s scope) *catalog.Workload {
	o := s.find(t, x.route.Name)
	if o == nil && x.route.API == route.Ollama {
		return s.find(t, model.ToggleLatest(x.route.Name))
	}
	return o
}

func (s scope) find(t *catalog.Table, name string) *catalog.Workload {
	for _, namespace := range s {
		if o := t.Find(namespace, name); o != nil {
			return o
		}
	}
	return nil
}

func (s scope) only(t *catalog.Table) *catalog.Workload {
	var only *catalog.Workload
	for _, namespace := range s {
		o, several := t.Only(namespace)
		if several || o != nil && only != nil {
			return nil
		} else if o != nil {
			only = o
		}
	}
	return only
}

// names yields each name that leads to a live model from this scope, once. A
// plain service is not a model to offer.
func (s scope) names(t *catalog.Table) iter.Seq2[string, *catalog.Workload] {
	return func(yield func(string, *catalog.Workload) bool) {
		for o := range t.Models() {
			for name := range o.Settings.Names() {
				if !o.Settings.Plain && s.find(t, name) == o && !yield(name, o) {
					return
				}
			}
		}
	}
}

func (s scope) notFound(t *catalog.Table, name string) error {
	err := &notFoundError{name: name}
	if len(name) <= model.MaxNameLength {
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
