package proxy

import (
	"maps"
	"net/http"
	"strings"

	"github.com/rs/cors"
)

// newCORS returns nil if there are no origins. Pods then speak for themselves.
func newCORS(origins []string) *cors.Cors {
	if len(origins) == 0 {
		return nil
	}
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: strings.Split(allMethods, ", "),
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{"*"},
		MaxAge:         600,
	})
}

// granted reports whether Rouse has let the page that sent the request read the answer.
func (x *exchange) granted() bool {
	return x.cors != nil && x.r.Header["Origin"] != nil && x.cors.OriginAllowed(x.r)
}

// copyHeader adds a pod's headers to the answer. Where Rouse decides on CORS,
// the pod's own grant is left out: llama-server gives one to every origin.
func (x *exchange) copyHeader(from http.Header) {
	h := x.w.Header()
	if x.cors != nil {
		maps.DeleteFunc(from, func(name string, _ []string) bool { return strings.HasPrefix(name, "Access-Control-") })
		from["Vary"] = append(from["Vary"], h["Vary"]...)
	}
	delete(from, requestIDHeader) // The answer keeps the one that the log has.
	maps.Copy(h, from)
}
