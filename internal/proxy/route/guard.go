package route

import (
	"errors"
	"net/http"
	"net/url"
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
	// Name is that by which the model was found, which the path may have in it.
	Name string
	// Page lets through the files of the server's own web page.
	Page bool
}

// Check returns nil only if the request may pass however its path is read.
func (g Guard) Check(r *Request) error {
	method := r.http.Method
	p := strings.ToLower(r.Path)
	if slices.Contains(g.Allowed, "*") {
		return nil
	}
	if !everyReading(p, g.Prefix, func(p string) bool { return !g.manages(method, p) }) {
		return ErrManagement
	}

	if escaped := strings.ToLower(url.PathEscape(g.Name)); strings.Contains(escaped, "%") {
		p = strings.Replace(p, "/"+escaped, "/name", 1) // Its slashes and spaces are no trick.
	}
	opens := func(p string) bool { return g.opens(method, p) }
	inner, prefixed := g.belowPrefix(p)
	if everyReading(p, "", opens) || prefixed && everyReading(inner, "", opens) {
		return nil
	}
	return ErrUnlisted
}

func (g Guard) belowPrefix(p string) (inner string, prefixed bool) {
	return strings.TrimPrefix(p, g.Prefix), g.Prefix != "" && model.Under(p, g.Prefix)
}

func (g Guard) manages(method, p string) bool {
	if !isManagement(method, p) || model.AnyCovers(g.Allowed, p) {
		return false
	}
	// A prefix such as /tools/chat does not make management of the API below it.
	inner, prefixed := g.belowPrefix(p)
	prefixMisleads := prefixed && isManagement(method, g.Prefix) && model.IsAPIPath(inner)
	return !prefixMisleads
}

func (g Guard) opens(method, p string) bool {
	named := model.AnyCovers(g.Allowed, p) || model.AnyCovers(g.Routes, p)
	return named || isKnown(method, p) || g.Page && isPageFile(method, p)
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
