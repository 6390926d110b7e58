package proxy

import (
	"errors"
	"net/http"
	"slices"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
	"github.com/rouse-scaler/rouse/internal/proxy/stored"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// This file takes a request about a stored response, or a video, to the pod that has it.

// maxSearched bounds the pods that are asked for a call that names no model.
const maxSearched = 256

// credentials are the headers with which a client may prove itself to a server.
var credentials = []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Cookie"}

// resolveResponses is resolve for a path of those APIs. It answers a call
// by id that names no model, and leaves any other request to be admitted.
func (x *exchange) resolveResponses(s scope) (answered bool, err error) {
	ref := x.route.CallByID()
	switch err := x.resolve(s); {
	case err == nil && x.spec.Settings.Plain:
		return false, nil
	case ref.ID != "" && x.routed == nil && x.route.Name == "" && (err == nil || errors.Is(err, errNoModel)):
		return true, x.callByID(s, ref)
	case err != nil:
		return false, err
	}
	if x.byID = ref.ID != ""; !x.byID {
		ref = x.route.Previous()
	}
	if x.refers = ref.ID != ""; !x.refers {
		return false, nil
	}
	return false, x.follow(ref)
}

// follow ties the request to the pod that has its response, among those of its
// model and of the fallback. If none does, any pod may give the server's own answer.
func (x *exchange) follow(ref route.Reference) error {
	models := []*catalog.Model{x.spec}
	spare := x.spec.Settings.FallbackModel
	fallback := x.Catalog.Table().Find(x.spec.Key.Namespace, spare)
	if fallback != nil && x.MayUse(fallback) {
		models = append(models, fallback)
	}
	if err := x.awaitHolders(ref, models); err != nil {
		return err
	}
	own, others := x.podsOf(x.spec), x.podsOf(models[1:]...)
	if len(own) == 1 && len(others) == 0 {
		x.pod = own[0].Addr // Another may start while the request waits.
		return nil
	}
	pod, _ := x.recall(ref, slices.Concat(own, others))
	// Its own come first, in case the two models share a store.
	for _, pods := range [][]holder{own, others} {
		if pod.model == nil {
			pod, _ = x.search(ref, pods, false)
		}
	}
	if x.pod = pod.Addr; pod.model == nil || pod.model == x.spec {
		return nil
	}
	// A conversation that began on the fallback can go on only there.
	err := x.use(fallback)
	x.asked = spare
	x.w.Header().Set("X-Rouse-Served-By", spare)
	return err
}

// callByID passes on a call that names no model. It is no work, so it wakes
// nothing, and a cancellation never waits behind what it would cancel.
func (x *exchange) callByID(s scope, ref route.Reference) (err error) {
	models, several := x.searchable(s)
	if err := x.awaitHolders(ref, models); err != nil {
		return err
	}
	pods := x.podsOf(models...)
	pod, ok := x.recall(ref, pods)
	if !ok && len(pods) > maxSearched {
		return errNoModel
	} else if !ok {
		if pod, err = x.search(ref, pods, several); err != nil {
			return err
		}
	}
	if err := x.use(pod.model); err != nil {
		return err
	}
	if pod.unproven && several {
		for _, name := range credentials {
			delete(x.r.Header, name)
		}
	}
	x.route.Kind = route.StoredResponse
	lease, ok := x.model.Visit(pod.Addr, x)
	if !ok {
		return stored.ErrNotFound
	}
	defer lease.End(dispatch.Unmeasured)
	return x.send(destination{Target: pod.Target, lease: lease})
}

// searchable returns the models that the request may reach, and whether they are of several namespaces.
func (x *exchange) searchable(s scope) (models []*catalog.Model, several bool) {
	for m := range x.Catalog.Table().Models() {
		if s.allows(m.Key.Namespace) && !m.Settings.Plain && x.guard(m) == nil {
			models = append(models, m)
			several = several || m.Key.Namespace != models[0].Key.Namespace
		}
	}
	return models, several
}

// awaitHolders waits for the models' first checks, unless the response is known to be on a running pod.
func (x *exchange) awaitHolders(ref route.Reference, models []*catalog.Model) error {
	if _, known := x.recall(ref, x.podsOf(models...)); known {
		return nil
	}
	for _, spec := range models {
		if m := x.Activator.Model(spec.Key); m != nil {
			if err := m.AwaitPods(x.ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// A holder is a pod that may have a response.
type holder struct {
	dispatch.Target
	model    *catalog.Model
	unproven bool
}

func (x *exchange) podsOf(models ...*catalog.Model) (pods []holder) {
	for _, spec := range models {
		if m := x.Activator.Model(spec.Key); m != nil {
			for _, target := range m.Running() {
				pods = append(pods, holder{Target: target, model: spec})
			}
		}
	}
	return pods
}

// holderAt returns the one of pods that is at a place.
func holderAt(p stored.Place, pods []holder) (_ holder, ok bool) {
	i := slices.IndexFunc(pods, func(h holder) bool { return h.model.Key == p.Model && h.Addr == p.Addr && h.Name == p.Name })
	if i < 0 {
		return holder{}, false
	}
	return holder{pods[i].Target, pods[i].model, p.Unproven}, true
}

func (x *exchange) recall(ref route.Reference, pods []holder) (_ holder, ok bool) {
	if place, ok := x.responses.Recall(ref.ID); ok {
		return holderAt(place, pods)
	}
	return holder{}, false
}

// search asks the pods. If they are of several namespaces it sends no credentials,
// since those are meant for one, and the others could keep them.
func (x *exchange) search(ref route.Reference, pods []holder, several bool) (holder, error) {
	s := stored.Search{Reference: ref, Tenant: x.tenant, Header: x.lookupHeader(!several)}
	for _, p := range pods {
		place := stored.Place{Model: p.model.Key, Addr: p.Addr, Name: p.Name, Unproven: several}
		s.Among = append(s.Among, stored.Candidate{Place: place, Host: x.hostFor(p.Pod), H2C: p.H2C})
	}
	place, err := x.responses.Search(x.ctx, s)
	pod, _ := holderAt(place, pods)
	return pod, err
}

// watchResponse has the id of a new response read from its answer.
func (x *exchange) watchResponse(resp upstream.Response, p destination) {
	created := resp.StatusCode >= http.StatusOK && resp.StatusCode <= http.StatusAccepted
	if !created || p.Settings.Plain || !x.route.Creates() {
		return
	}
	place := stored.Place{Model: x.spec.Key, Addr: p.Addr, Name: p.Name}
	if p.fallback != nil {
		place.Model = p.fallback.Key
	}
	resp.Body = x.responses.Watch(resp.Body, place, func(id string) { x.job = x.route.Job(id) })
}
