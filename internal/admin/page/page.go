// Package page is the admin port's page. It is static, and reads
// api/v1/models and page/history, both relative to itself.
package page

import (
	"cmp"
	"embed"
	"net/http"
	"path"
)

//go:embed assets
var assets embed.FS

// With trusted types required and none allowed, no script can turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Register adds the page at / and its files under /page/.
func Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", serve)
	mux.HandleFunc("GET /page/{file}", serve)
}

func serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, assets, "assets/"+path.Base(cmp.Or(r.PathValue("file"), "index.html")))
}
