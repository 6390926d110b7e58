package route

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A Kind is what a request asks of Rouse.
type Kind int

// The kinds of request. Only Work counts as demand.
const (
	Work           Kind = iota
	Health              // A health check, a scrape or OPTIONS.
	Greeting            // The root path, with which Ollama's command line starts.
	ListModels          // In the form of the request's API.
	ShowModel           // One entry of that list.
	OllamaRunning       // /api/ps
	OllamaVersion       // /api/version
	OllamaShow          // /api/show
	LlamaProps          // llama.cpp's /props
	Polled              // A server's version or load, which monitors ask for again and again.
	Description         // What a server says of itself, which only it can.
	Wake                // /rouse/wake
	StoredResponse      // A call by id, once it is known to name no model.
)

// A Purpose is what a request's method and path say of it.
type Purpose struct {
	Kind Kind
	// Universal is set if a plain service's path has that meaning too.
	Universal bool
	// Route is the path that was recognised, without any prefix or final slash.
	// For ShowModel, Subject is the name in it.
	Route, Subject string
}

// lookups are the paths whose GET or HEAD asks for no work.
var lookups = map[string]Purpose{
	"/health":           {Kind: Health, Universal: true},
	"/healthz":          {Kind: Health, Universal: true},
	"/readyz":           {Kind: Health, Universal: true},
	"/metrics":          {Kind: Health, Universal: true},
	"/v1/models":        {Kind: ListModels, Universal: true},
	"/openai/v1/models": {Kind: ListModels, Universal: true},

	"":                 {Kind: Greeting},
	"/ping":            {Kind: Health},
	"/health_generate": {Kind: Health},
	"/models":          {Kind: ListModels},
	"/openai/models":   {Kind: ListModels},
	"/v1beta/models":   {Kind: ListModels},
	"/v1alpha/models":  {Kind: ListModels},
	"/api/tags":        {Kind: ListModels},
	"/api/ps":          {Kind: OllamaRunning},
	"/api/version":     {Kind: OllamaVersion},
	"/props":           {Kind: LlamaProps},

	"/v1beta/openai/models": {Kind: ListModels},

	"/version":    {Kind: Polled}, // vLLM
	"/load":       {Kind: Polled},
	"/get_load":   {Kind: Polled}, // SGLang
	"/v1/version": {Kind: Polled}, // NIM

	"/openapi.json":         {Kind: Description}, // vLLM
	"/docs":                 {Kind: Description},
	"/redoc":                {Kind: Description},
	"/tokenizer_info":       {Kind: Description},
	"/model_info":           {Kind: Description}, // SGLang
	"/get_model_info":       {Kind: Description},
	"/info":                 {Kind: Description}, // TGI and TEI
	"/api-doc/openapi.json": {Kind: Description},
	"/v1/metadata":          {Kind: Description}, // NIM
	"/v1/license":           {Kind: Description},
	"/v1/manifest":          {Kind: Description},
	"/v2":                   {Kind: Description}, // Triton
}

// postedLookups are those whose POST asks for none.
var postedLookups = map[string]Purpose{
	"/ping":                        {Kind: Health},
	"/api/show":                    {Kind: OllamaShow},
	"/rouse/wake":                  {Kind: Wake},
	"/grpc.health.v1.Health/Check": {Kind: Health},
	kserveService + "ServerLive":   {Kind: Health},
	kserveService + "ServerReady":  {Kind: Health},
	kserveService + "ModelReady":   {Kind: Health},
}

func purposeOf(method, p string) (purpose Purpose) {
	p = strings.TrimSuffix(p, "/")
	switch method {
	case http.MethodOptions:
		purpose = Purpose{Kind: Health, Universal: true}
	case http.MethodPost:
		purpose = postedLookups[p]
	case http.MethodGet, http.MethodHead:
		purpose = lookupAt(p)
	}
	purpose.Route = p
	return purpose
}

// IsWork reports whether a request with this method and target would count as demand.
func IsWork(method, target string) bool {
	address, err := url.ParseRequestURI(target) // HAProxy logs the whole URL of an HTTP/2 request.
	if err != nil {
		return true
	}
	_, path, _ := cutNamespace(address.EscapedPath())
	return purposeOf(method, path).Kind == Work
}

func lookupAt(p string) Purpose {
	if purpose, ok := lookups[p]; ok {
		return purpose
	}
	switch {
	case strings.HasPrefix(p, "/v2/health/") || strings.HasPrefix(p, "/v2/models/") && strings.HasSuffix(p, "/ready"):
		return Purpose{Kind: Health, Universal: true}
	case model.Under(p, "/v1/health"):
		return Purpose{Kind: Health}
	case isTritonStats(p):
		return Purpose{Kind: Polled}
	}
	if version, name, ok := strings.Cut(p, "/models/"); ok && version != "" {
		if list := lookups[version+"/models"]; list.Kind == ListModels {
			return Purpose{Kind: ShowModel, Universal: list.Universal, Subject: unescapePath(name)}
		}
	}
	return Purpose{}
}

func isTritonStats(p string) bool {
	rest, ok := strings.CutPrefix(p, "/v2/models/")
	return ok && strings.HasSuffix(rest, "/stats")
}

// AsksOfServer reports whether the path is one of those by which kinds of server differ.
func (p Purpose) AsksOfServer() bool { return p.Kind == Polled || p.Kind == Description }

// AsksModelReady reports whether the request is KServe's check of one model.
func (p Purpose) AsksModelReady() bool {
	return p.Kind == Health && (strings.HasPrefix(p.Route, "/v2/models/") || p.Route == kserveService+"ModelReady")
}

// AsksReady reports whether a health check is of readiness, and not of life.
func (p Purpose) AsksReady() bool {
	return strings.HasSuffix(p.Route, "/ready") || p.Route == "/readyz" || p.Route == kserveService+"ServerReady"
}
