package fakemodel

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// An Engine is the real server whose routes and quirks are imitated.
type Engine int

// The engines.
const (
	// VLLM refuses connections while it loads, and ignores a fragment in the path. It
	// sends a stream's headers while the request is still queued. Stop cuts its
	// streams, where the real one leaves them to hang until it is killed.
	VLLM Engine = iota
	// LlamaCpp answers 503 while it loads, and 500 to a malformed body. It closes
	// a connection just after a stream, without saying so. Stop cuts its streams.
	LlamaCpp
	// Ollama has no /health, and refuses a page of another origin. Its errors
	// are plain strings. Stop cuts its streams.
	Ollama
	// Triton answers 400 while it loads.
	Triton
)

// OllamaVersion is what an Ollama gives as its version.
const OllamaVersion = "0.12.3"

// closeDelay is how long after a stream a LlamaCpp closes the connection.
const closeDelay = 20 * time.Millisecond

func (e Engine) cutsStreamsAtStop() bool { return e != Triton }

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", s.metrics)
	mux.HandleFunc("GET /v1/models", s.listModels)
	mux.HandleFunc("POST /v1/chat/completions", s.chat)
	mux.HandleFunc("POST /v1/models/{call...}", s.gemini)
	mux.HandleFunc("POST /v1beta/models/{call...}", s.gemini)
	// This stands for any page of a plain HTTP service.
	mux.HandleFunc("/echo/", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) })
	switch s.cfg.Engine {
	case VLLM:
		if s.cfg.SleepMode != nil {
			s.addSleepRoutes(mux)
		}
	case LlamaCpp:
		mux.HandleFunc("GET /props", s.props)
		mux.HandleFunc("POST /props", s.manage)
	case Ollama:
		s.addOllamaRoutes(mux)
	case Triton:
		mux.HandleFunc("GET /v2/health/ready", func(http.ResponseWriter, *http.Request) {})
	}
	if s.cfg.Engine != Ollama {
		mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	}

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Fake-Addr", s.addr)
		if s.applyQuirks(w, r) {
			return
		}
		select {
		case <-s.loaded:
			mux.ServeHTTP(w, r)
		default:
			status := http.StatusServiceUnavailable
			if s.cfg.Engine == Triton {
				status = http.StatusBadRequest
			}
			writeError(w, status, "model_loading", "The model is still loading.")
		}
	})
}

// applyQuirks applies the engine's quirks to a request, and reports whether it has answered.
func (s *Server) applyQuirks(w http.ResponseWriter, r *http.Request) bool {
	origin := r.Header.Get("Origin")
	switch s.cfg.Engine {
	case VLLM:
		if r.URL.Path, _, _ = strings.Cut(r.URL.Path, "#"); s.engineDead() {
			writeError(w, http.StatusInternalServerError, "engine_dead", "The engine is dead.")
			return true
		}
	case LlamaCpp:
		if connOf(r).closing.Load() {
			panic(http.ErrAbortHandler) // TCP has acknowledged the request, but it will never run.
		}
		w.Header().Set("Access-Control-Allow-Origin", origin)
	case Ollama:
		if origin != "" {
			w.WriteHeader(http.StatusForbidden)
			return true
		}
	case Triton:
	}
	return false
}

type connection struct {
	net.Conn
	closing atomic.Bool
}

type connectionKey struct{}

func withConnection(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{Conn: c})
}

func connOf(r *http.Request) *connection { return r.Context().Value(connectionKey{}).(*connection) }

// closeSoon takes effect when the handler has returned and its answer has gone out.
func (c *connection) closeSoon() {
	c.closing.Store(true)
	time.AfterFunc(closeDelay, func() { _ = c.SetReadDeadline(time.Now()) })
}

// manage stands for any route that changes the server itself.
func (s *Server) manage(http.ResponseWriter, *http.Request) { s.count(func() { s.stats.Managed++ }) }

type object = map[string]any

func (s *Server) listModels(w http.ResponseWriter, _ *http.Request) {
	card := object{"id": s.cfg.Model, "object": "model"}
	switch s.cfg.Engine {
	case VLLM:
		card["owned_by"], card["max_model_len"] = "vllm", s.cfg.ContextLength
	case LlamaCpp:
		card["owned_by"], card["meta"] = "llamacpp", object{"n_ctx": s.cfg.ContextLength, "n_ctx_train": maxTokens}
	case Ollama:
		card["owned_by"], card["id"] = "library", s.taggedName()
	case Triton:
	}
	_ = writeJSON(w, http.StatusOK, object{"object": "list", "data": []object{card}})
}

func (s *Server) props(w http.ResponseWriter, _ *http.Request) {
	_ = writeJSON(w, http.StatusOK, object{
		"default_generation_settings": object{"n_ctx": s.cfg.ContextLength}, "model_alias": s.cfg.Model, "model_path": "/models/fake.gguf",
	})
}
