// Package memory is the one account of what requests make an activator hold:
// bodies, decoders, and the buffers of HTTP/2. When it runs short, whoever holds
// the most gives way.
package memory

import (
	"container/list"
	"errors"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// ErrNoRoom is the error of a request that must give way.
var ErrNoRoom = errors.New("no memory is left for requests")

// An evicted request ends within moments. After each evictionWait, those that
// have not are given up on, and others are evicted in their place.
const (
	evictionWait  = 500 * time.Millisecond
	evictionTries = 4
)

// A Budget bounds the memory of all requests together.
type Budget struct {
	total int64
	turn  chan struct{}

	mu      sync.Mutex
	used    int64
	leaving int64         // The part of used that evicted requests have yet to free.
	staged  [stages]int64 // The rest of used, by stage.
	owners  map[ownerID]*owner
	freed   chan struct{} // Closed by the next release; nil while no one waits.
}

// A stage is how far a request has come.
type stage int

const (
	arriving stage = iota
	held
	running
	stages
)

// An ownerID names one tenant's requests that are held for a model, or run on it.
// Those that are still arriving have no model.
type ownerID struct {
	stage  stage
	tenant string
	model  model.Key
}

type owner struct {
	used     int64
	accounts list.List // Of *Account, oldest first. Only those that hold memory and are not evicted.
}

// NewBudget returns a budget of so many bytes.
func NewBudget(total int64) *Budget {
	return &Budget{total: total, turn: make(chan struct{}, 1), owners: map[ownerID]*owner{}}
}

// Total returns the size of the budget.
func (b *Budget) Total() int64 { return b.total }

// Used returns the bytes that requests take at present.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}
