// Package route finds which model a request is for. It leaves every byte of the
// request as it was sent, unless it is asked to rename the model.
package route

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/proxy/body"
)

// NamespaceHeader picks a namespace, as the prefix /namespaces/{namespace} does.
const NamespaceHeader = "X-Rouse-Namespace"

var nameHeaders = []string{"X-Gateway-Model-Name", "Model"}

// A Request is an HTTP request as routing sees it.
type Request struct {
	Purpose
	API       API
	Namespace string // Empty if the client picked none.
	// Path and Query are escaped as the client sent them. Path has lost any
	// namespace prefix.
	Path, Query string
	Name        string // Empty if the request names no model.

	stripped string // What Path has lost.
	http     *http.Request
	body     *body.Body
	events   bool                    // The client asked for server-sent events.
	searched bool                    // The body has been.
	inBody   bool                    // Name was found there.
	oneModel bool                    // The body has no second key for it.
	rename   func(name string) error // Writes to where Name was found.

	conversation    conversation // Within the body as it was sent.
	decodedAffinity uint64
	previous        string // Its previous_response_id.
	background      bool   // It asks for a response that is made after its answer.
	counting        counting
}

// Parse reads what the request line and the headers say.
func Parse(r *http.Request, b *body.Body) *Request {
	req := &Request{http: r, body: b, Query: r.URL.RawQuery, Namespace: r.Header.Get(NamespaceHeader)}
	if req.Path, _, _ = strings.Cut(r.RequestURI, "?"); !strings.HasPrefix(req.Path, "/") {
		req.Path = "/" + strings.TrimPrefix(r.URL.EscapedPath(), "/")
	}
	if namespace, rest, ok := cutNamespace(req.Path); ok {
		req.Namespace, req.Path = namespace, rest
		req.stripped = "/namespaces/" + namespace
	}
	req.Purpose, req.API = purposeOf(r.Method, req.Path), apiOf(req.Path, r.Header)
	if req.wantsPage() && req.FindNameOutsideBody() {
		req.Purpose = Purpose{}
	}
	req.events = r.Header.Get("Accept") == "text/event-stream"
	return req
}

// cutNamespace takes the prefix /namespaces/{namespace} off a path.
func cutNamespace(path string) (namespace, rest string, found bool) {
	after, found := strings.CutPrefix(path, "/namespaces/")
	if !found {
		return "", path, false
	}
	namespace, rest, _ = strings.Cut(after, "/")
	return namespace, "/" + rest, true
}

// Target returns the path and the query, for the pod's request line.
func (r *Request) Target() string {
	if r.Query == "" && !r.http.URL.ForceQuery {
		return r.Path
	}
	return r.Path + "?" + r.Query
}

// Stripped returns the start of the client's path that the pod does not get.
func (r *Request) Stripped() string { return r.stripped }

// TakesComments reports whether the answer will be server-sent events, for a
// client that passes over comments. Gemini's SDKs raise on one, or lose the
// event after it.
func (r *Request) TakesComments() bool { return r.events && r.API != Gemini && r.API != Ollama }

// FindName sets Name from the path, the body, the query or a header, in that
// order. A *BodyError means that only the body could have had one.
func (r *Request) FindName() error {
	if r.fromPath() {
		return nil
	}
	var err error
	if r.mayNameInBody() {
		err = r.fromBody()
	}
	_, unreadable := errors.AsType[*BodyError](err)
	if r.Name == "" && (err == nil || unreadable) && r.FindNameOutsideBody() {
		return nil
	}
	return err
}

func (r *Request) mayNameInBody() bool {
	if IsGRPC(r.http) {
		return namesModelInMessage(r.Path)
	}
	return r.Kind == Work || r.Kind == OllamaShow || r.Kind == Wake
}

// FindNameOutsideBody sets Name from the path, the query or a header, if any has one.
func (r *Request) FindNameOutsideBody() bool {
	return r.fromPath() || r.fromQuery("model") || r.fromQuery("deployment") || r.fromHeader()
}

// Enter reads the request as one for the object whose hosts or pathPrefix it matched.
func (r *Request) Enter(s *model.Settings) {
	inner := cmp.Or(strings.TrimPrefix(r.Path, s.PathPrefix), "/")
	if s.StripPrefix {
		r.Path, r.rename = inner, nil
		r.stripped += s.PathPrefix
	}
	if r.API == OpenAI {
		r.API = apiOf(inner, nil)
	}
	switch purpose := purposeOf(r.http.Method, inner); {
	case !s.Plain && (r.Kind == Work || r.AsksOfServer()):
		r.Purpose = purpose
	case !s.Plain:
	case s.StripPrefix && purpose.Kind == Health && purpose.Universal:
		r.Purpose = purpose
	case !r.Universal:
		r.Purpose = Purpose{} // The paths of a plain service mean whatever it likes.
	}
	if r.wantsPage() {
		r.Purpose = Purpose{}
	}
}

// wantsPage reports whether the request is a GET of the root. If that is for a
// particular model, it is work: a browser wants the server's own page.
func (r *Request) wantsPage() bool { return r.Kind == Greeting && r.http.Method == http.MethodGet }

func (r *Request) fromPath() bool {
	at := nameInPath(r.Path)
	before, after := r.Path[:at.start], r.Path[at.end:]
	if at.start == at.end {
		return false
	}
	r.Name = unescapePath(r.Path[at.start:at.end])
	r.rename = func(name string) error {
		r.Path = before + url.PathEscape(name) + after
		return nil
	}
	return true
}

func (r *Request) fromBody() (err error) {
	if r.Name, err = r.search(); r.Name != "" {
		r.rename = r.renameInBody
		r.inBody = true
	}
	return err
}

// search notes all that routing needs of the body, and returns the name in it.
func (r *Request) search() (name string, err error) {
	r.searched = true
	c, err := r.open()
	defer c.close()
	if err != nil {
		return "", err
	}
	r.events = r.events || r.wantsEvents(&c)
	r.noteConversation(&c)
	r.noteCounting(&c)
	r.previous = decodeID(c.fields.previous.of(c.data))
	r.background = string(c.fields.background.of(c.data)) == "true"
	r.oneModel = c.fields.models == 1
	return c.model()
}

func (r *Request) fromQuery(key string) bool {
	at := nameInQuery(r.Query, key)
	before, after := r.Query[:at.start], r.Query[at.end:]
	if r.Name, _ = url.QueryUnescape(r.Query[at.start:at.end]); r.Name == "" {
		return false
	}
	r.rename = func(name string) error {
		r.Query = before + url.QueryEscape(name) + after
		return nil
	}
	return true
}

func (r *Request) fromHeader() bool {
	for _, key := range nameHeaders {
		if r.Name = r.http.Header.Get(key); r.Name != "" {
			r.rename = func(name string) error {
				r.http.Header.Set(key, name)
				return nil
			}
			return true
		}
	}
	return false
}

// Search notes whether a body asks for a stream, and for how many choices, if routing
// had no need of it, as with Azure's paths. The body must be complete.
func (r *Request) Search() {
	if !r.searched && (model.IsAPIPath(r.Path) || r.takesOptions()) {
		_, _ = r.search()
	}
}

// wantsEvents leaves out the APIs where "stream" means NDJSON, or raw audio.
func (r *Request) wantsEvents(c *content) bool {
	return c.stream() && !strings.HasPrefix(r.Path, "/api/") && !strings.HasSuffix(r.Path, "/audio/speech")
}

// NamedInBody reports whether Rename changes the body's one name of a model.
func (r *Request) NamedInBody() bool { return r.inBody && r.oneModel && r.rename != nil }

// Rename replaces the model's name in the one place where it was found.
func (r *Request) Rename(name string) error {
	if r.rename == nil || name == r.Name {
		return nil
	}
	if err := r.rename(name); err != nil {
		return err
	}
	r.Name = name
	return nil
}

// Discovers reports whether the request is one with which a client finds models.
func (r *Request) Discovers() bool {
	return r.Kind != Work && r.Kind != Health && !r.AsksOfServer() && !r.wantsPage()
}
