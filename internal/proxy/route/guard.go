package route

import (
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// The reasons for which a request may not reach a model's server.
var (
	ErrManagement = errors.New("the route manages the server")
	ErrUnlisted   = errors.New("the route is not known to be safe")
)

// A Guard decides which routes of a model's server its clients may call. Its
// paths are in lower case.
type Guard struct {
	// Allowed are the routes of --allow-routes, which pass whatever they do.
	Allowed []string
	// Routes are the model's own, beyond the known ones.
	Routes []string
	// Prefix is the model's pathPrefix, under which its server may have its routes.
	Prefix string
	// Page lets through the files of the server's own web page.
	Page bool
}

// Check returns nil only if the request may pass however its path is read.
func (g Guard) Check(r *Request) error {
	method := r.http.Method
	p := strings.ToLower(r.Path)
	if g.Prefix == "" && hasOneReading(p) {
		return g.checkReading(method, p)
	}

	all, complete := readings(p, g.Prefix)
	if !complete && !slices.Contains(g.Allowed, "*") {
		return ErrManagement
	}
	var refusal error
	for _, reading := range all {
		err := g.checkReading(method, reading)
		if errors.Is(err, ErrManagement) {
			return err
		}
		if err != nil {
			refusal = err
		}
	}
	return refusal
}

func (g Guard) checkReading(method, p string) error {
	inner, prefixed := strings.CutPrefix(p, g.Prefix)
	prefixed = prefixed && g.Prefix != "" && model.Under(p, g.Prefix)
	// A prefix such as /tools/chat does not make management of the API below it.
	prefixMisleads := prefixed && isManagement(method, g.Prefix) && model.IsAPIPath(inner)
	switch {
	case model.AnyCovers(g.Allowed, p):
		return nil
	case isManagement(method, p) && !prefixMisleads:
		return ErrManagement
	case prefixed:
		return nil // What lies below the prefix is a reading too, and is judged by itself.
	case isKnown(method, p), model.AnyCovers(g.Routes, p), g.Page && isPageFile(method, p):
		return nil
	}
	return ErrUnlisted
}

func isManagement(method, p string) bool {
	p = strings.TrimSuffix(p, "/")
	if p == "/props" || p == "/models" { // llama.cpp's can be read, and written.
		return !onlyReads(method)
	}
	return model.IsManagementRoute(p)
}

func onlyReads(method string) bool { return method == http.MethodGet || method == http.MethodHead }

var pageExtensions = []string{
	".html", ".css", ".js", ".mjs", ".json", ".map", ".wasm", ".webmanifest",
	".ico", ".svg", ".png", ".jpg", ".gif", ".webp", ".woff", ".woff2", ".ttf",
}

func isPageFile(method, p string) bool {
	return onlyReads(method) && slices.Contains(pageExtensions, path.Ext(p))
}
