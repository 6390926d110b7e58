// Package stored finds the pod that has a response of OpenAI's Responses API.
// Servers keep those in their own memory. An activator remembers where it saw one
// made, and otherwise asks the pods, so activators need share nothing.
package stored

import (
	"crypto/sha256"
	"io"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/podclient"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

const (
	// remembered is how many responses are. To forget one costs only a search.
	remembered = 1 << 14
	// maxHead is how much of an answer is read for its id, which servers put near the start.
	maxHead = 2 << 10
)

// A Place is a pod that has a response.
type Place struct {
	Model      model.Key
	Addr, Name string
	// Unproven is set if only the pod's own word, among several namespaces, says so.
	Unproven bool
}

// A Finder is safe for concurrent use.
type Finder struct {
	places *lru.Cache[[sha256.Size]byte, Place] // By the digest of the id, which has a fixed size.
	pods   *podclient.Client

	mu    sync.Mutex
	turns map[string]chan struct{} // By tenant, with an element for each open question.
}

// NewFinder returns a finder that remembers nothing yet.
func NewFinder(pods *podclient.Client) *Finder {
	f := &Finder{pods: pods, turns: map[string]chan struct{}{}}
	f.places, _ = lru.New[[sha256.Size]byte, Place](remembered) // It fails only for a size below 1.
	return f
}

// Recall returns where a response was last seen. The caller must check that its
// request may go there.
func (f *Finder) Recall(id string) (_ Place, ok bool) {
	return f.places.Get(sha256.Sum256([]byte(id)))
}

// remember lets no namespace take over another's id. Some servers let the client choose it.
func (f *Finder) remember(id string, p Place) {
	key := sha256.Sum256([]byte(id))
	if old, ok := f.places.Peek(key); !ok || old.Unproven || old.Model.Namespace == p.Model.Namespace {
		f.places.Add(key, p)
	}
}

// Watch returns a reader of a new response's answer, which remembers its place
// before the client can learn its id. It then calls found.
func (f *Finder) Watch(answer io.ReadCloser, p Place, found func(id string)) io.ReadCloser {
	return &watcher{ReadCloser: answer, finder: f, place: p, found: found}
}

type watcher struct {
	io.ReadCloser
	finder *Finder
	place  Place
	found  func(id string)
	head   []byte
	done   bool
}

func (w *watcher) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if w.done {
		return n, err
	}
	w.head = append(w.head, p[:min(n, maxHead-len(w.head))]...)
	id := route.IDOfResponse(w.head)
	if id != "" {
		w.finder.remember(id, w.place)
		w.found(id)
	}
	if id != "" || len(w.head) == maxHead {
		w.head, w.done = nil, true
	}
	return n, err
}
