package proxy

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/proxy/remote"
	"github.com/rouse-scaler/rouse/internal/proxy/upstream"
)

// This file has a model's fallbackRemote answer in place of a pod.

// errNotTaken means that the remote has done nothing, and the request is to go on waiting.
var errNotTaken = errors.New("the remote has not taken the request")

// MayUseRemote reports whether the model's remote would take the request now.
func (x *exchange) MayUseRemote() bool {
	r := x.findRemote()
	return r != nil && r.HasRoom()
}

// findRemote returns nil if none may have the request.
func (x *exchange) findRemote() *remote.Remote {
	// With its name anywhere else, the client's body would choose the remote's model.
	fits := x.route.NamedInBody() && remote.Takes(x.r.Method, x.route.Path, x.r.Header)
	if !fits || x.unfitForRemote {
		return nil
	}
	name := x.spec.Settings.FallbackRemote
	r := x.Remotes.Find(name, x.spec.Key.Namespace)
	if r == nil {
		x.remoteWarnings.Do(func() {
			x.Log.Warn("fallbackRemote is not in --remotes-file, or not for this namespace",
				zap.Stringer("model", x.model.Key), zap.String("remote", name))
		})
	}
	return r
}

// sendToRemote is like send, but may fail with errNotTaken.
func (x *exchange) sendToRemote() error {
	r := x.findRemote()
	if r == nil || !r.Enter() {
		return errNotTaken
	}
	defer r.Leave()
	call, err := x.prepareForRemote(r)
	if err != nil { // There is no memory for its copy of the body. A pod may need none.
		x.unfitForRemote = true
		return errNotTaken
	}

	x.reached = false
	x.timing = timing{sent: time.Now()}
	span := x.span.Remote(r.Name)
	defer span.End()
	resp, err := r.Call(x.ctx, call)
	if err != nil {
		span.Answered(0)
		return x.remoteFailed(r, err)
	}
	defer resp.Body.Close()
	span.Answered(resp.StatusCode)
	x.remote = r.Name
	return x.respond(upstream.Response{Response: resp}, destination{Target: dispatch.Target{Settings: x.spec.Settings}})
}

func (x *exchange) prepareForRemote(r *remote.Remote) (call remote.Request, err error) {
	if err = x.account.Run(x.model.Key); err != nil {
		return call, err
	}
	if err = x.route.Rename(r.Model); err != nil {
		return call, err
	}
	if x.mustCount() {
		if x.askedForUsage, err = x.route.AskForUsage(); err != nil {
			return call, err
		}
	}
	x.body.Keep() // For a pod, should the remote refuse.
	call = remote.Request{Path: x.route.Path, Header: x.r.Header, Streamed: x.route.TakesComments()}
	call.Open = x.body.Open
	return call, nil
}

func (x *exchange) remoteFailed(r *remote.Remote, err error) error {
	if !x.interrupted(err) {
		x.remoteWarnings.Do(func() {
			x.Log.Warn("a remote did not answer a request",
				zap.Stringer("model", x.model.Key), zap.String("remote", r.Name), zap.Error(err))
		})
	}
	x.unfitForRemote = errors.Is(err, remote.ErrUnfit)
	if x.unfitForRemote || errors.Is(err, remote.ErrUnavailable) {
		x.model.Series.RemoteDeclined(r.Name)
		return errNotTaken
	}
	x.remote = r.Name
	return errors.Join(errUpstream, err)
}

// servedInPlace names what answers in place of the model that was asked for, if anything.
func (x *exchange) servedInPlace(p destination) string {
	switch {
	case x.remote != "":
		return "remote:" + x.remote
	case p.fallback != nil:
		return x.spec.Settings.FallbackModel
	}
	return ""
}
