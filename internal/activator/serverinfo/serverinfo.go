// Package serverinfo remembers what a model's server says of itself, so that
// Rouse can answer in its place while it sleeps.
package serverinfo

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Info is what a server has said. It is never changed once it is shared.
type Info struct {
	// Cards has one for each of the model's names that the server knows.
	Cards map[string]Card
	// Props is llama.cpp's answer to /props.
	Props json.RawMessage
	// Slots is the requests that it runs at once, or zero. Only llama.cpp says so.
	Slots int
	// OllamaVersion is set if the server is Ollama.
	OllamaVersion string
	// VLLMVersion is set if it is vLLM.
	VLLMVersion string
}

// A Card is about one name of a model. What the server did not say is zero.
type Card struct {
	ContextLength int
	// Stored and Loaded are Ollama's entries in /api/tags and /api/ps, and Show
	// is its answer to /api/show.
	Stored, Loaded *OllamaEntry
	Show           json.RawMessage
}

// An OllamaEntry describes a model in one of Ollama's lists.
type OllamaEntry struct {
	Name          string          `json:"name"`
	Model         string          `json:"model"`
	Digest        string          `json:"digest"`
	Size          int64           `json:"size"`
	Details       json.RawMessage `json:"details"`
	ModifiedAt    time.Time       `json:"modified_at,omitzero"`
	ExpiresAt     time.Time       `json:"expires_at,omitzero"`
	SizeVRAM      *int64          `json:"size_vram,omitempty"`
	ContextLength int             `json:"context_length,omitempty"`
}

// A Server is a pod that can be asked, and the settings of its model.
type Server struct {
	Addr     string
	H2C      bool
	Settings *model.Settings
}

// askAgainAfter is the least time between two inquiries that requests prompt.
const askAgainAfter = time.Minute

// A Cache has the last Info about one model. Its methods never wait for a server.
type Cache struct {
	client *Client
	info   atomic.Pointer[Info]
	// final is set once the server has said all that it will.
	final atomic.Bool

	mu      sync.Mutex
	next    *Server // To be asked when the present inquiry ends.
	asking  bool
	retryAt time.Time
}

// NewCache returns a memory that knows nothing yet.
func (c *Client) NewCache() *Cache {
	m := &Cache{client: c}
	m.info.Store(new(Info))
	return m
}

// Info returns what is known. It is never nil.
func (m *Cache) Info() *Info { return m.info.Load() }

// Started asks a server that has just become ready.
func (m *Cache) Started(s Server) {
	if s.Settings.Plain {
		m.final.Store(true)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.final.Store(false)
	m.retryAt = time.Time{}
	m.ask(s)
}

// Served asks a server again that has just answered a request, if it may have
// more to say. Ollama settles a model's context length only when it loads it.
func (m *Cache) Served(s Server) {
	if m.final.Load() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if now := time.Now(); !now.Before(m.retryAt) {
		m.retryAt = now.Add(askAgainAfter)
		m.ask(s)
	}
}

func (m *Cache) ask(s Server) {
	if m.next = &s; !m.asking {
		m.asking = true
		m.client.spawn(m.run)
	}
}

func (m *Cache) run(ctx context.Context) {
	for s := m.take(); s != nil; s = m.take() {
		if info, ok := m.client.inquire(ctx, *s, m.Info()); ok {
			m.info.Store(info)
			m.final.Store(info.OllamaVersion == "")
		}
	}
}

func (m *Cache) take() *Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.next
	m.next, m.asking = nil, s != nil
	return s
}
