package activator

import (
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/model"
)

// A TokenCounter sums the tokens of one model's answers at this activator.
type TokenCounter struct {
	mu      sync.Mutex
	id      uint64
	tallies model.Tallies // Nil until the first answer.
	changed time.Time
}

// Add counts an answer.
func (c *TokenCounter) Add(tenant string, t model.Tally) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tallies == nil {
		c.id, c.tallies = rand.Uint64(), model.Tallies{}
	}
	c.tallies.Add(tenant, t)
	c.changed = time.Now() // Under the lock, or a reader could pass this time without seeing the answer.
}

// Totals returns a copy of the sums, or nil if there are none.
func (c *TokenCounter) Totals() model.Tallies {
	totals, _ := c.TotalsIfChanged(time.Time{})
	return totals
}

// TotalsIfChanged is Totals, but nil if the last answer ended before since. The
// id tells this counter from that of an earlier model of the same name.
func (c *TokenCounter) TotalsIfChanged(since time.Time) (totals model.Tallies, id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed.Before(since) {
		return nil, 0
	}
	return maps.Clone(c.tallies), c.id
}
