package stored

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/podclient"
	"github.com/rouse-scaler/rouse/internal/proxy/route"
)

const (
	searchTimeout = 3 * time.Second
	// maxQuestions bounds the GETs that one tenant's searches have open.
	maxQuestions = 64
)

// The ways in which a search fails.
var (
	ErrNotFound = errors.New("no pod has the response")
	ErrTimeout  = errors.New("not every pod said in time whether it has the response")
)

// A Candidate is a pod to ask.
type Candidate struct {
	Place
	Host string
	H2C  bool
}

// A Search is for one response, on behalf of a tenant.
type Search struct {
	route.Reference
	Tenant string
	Header http.Header // Sent to every candidate.
	Among  []Candidate
}

// Search asks the candidates for the response, and remembers the first that has it.
func (f *Finder) Search(ctx context.Context, s Search) (Place, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	var (
		questions sync.WaitGroup
		found     atomic.Pointer[Place]
	)
	turns := f.turnsOf(s.Tenant)
	for _, c := range s.Among {
		select {
		case turns <- struct{}{}:
			questions.Go(func() {
				defer func() { <-turns }()
				if f.has(ctx, c, &s) && found.CompareAndSwap(nil, &c.Place) {
					cancel()
				}
			})
		case <-ctx.Done():
		}
	}
	questions.Wait()

	if p := found.Load(); p != nil {
		f.remember(s.ID, *p)
		return *p, nil
	} else if ctx.Err() != nil {
		return Place{}, ErrTimeout
	}
	return Place{}, ErrNotFound
}

func (f *Finder) turnsOf(tenant string) chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.turns[tenant] == nil {
		f.turns[tenant] = make(chan struct{}, maxQuestions)
	}
	return f.turns[tenant]
}

func (f *Finder) has(ctx context.Context, c Candidate, s *Search) bool {
	call := podclient.Call{Addr: c.Addr, Path: s.Path, Host: c.Host, H2C: c.H2C, Header: s.Header}
	status, head, _ := f.pods.Fetch(ctx, call, maxHead)
	if status != http.StatusOK {
		return false
	}
	// Some servers answer 200 on any path. Only a long object is believed without its id.
	id := route.IDOfResponse(head)
	return id == s.ID || id == "" && len(head) == maxHead && head[0] == '{'
}
