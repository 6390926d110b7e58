package dispatch

import (
	"slices"

	"github.com/rouse-scaler/rouse/internal/model"
)

// Usage returns this gate's part, or nothing if the model has no limit to share.
func (g *Gate) Usage() model.Usage {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.ContainsFunc(g.config.Groups, func(group Group) bool { return group.Settings.MaxConcurrency > 0 }) {
		return model.Usage{}
	}
	u := model.Usage{Open: g.leased + g.queue.Len(), Pods: map[string]int{}}
	for _, p := range g.pods {
		if p.open > 0 {
			u.Pods[p.Addr] = p.open
		}
	}
	return u
}

// SetPeers tells the gate what the other activators use.
func (g *Gate) SetPeers(peers model.Usage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.peers = peers
	g.settle()
}

// hasRoom applies maxConcurrency. Activators split a pod in proportion to the
// requests that each has open, so one that gets all the traffic gets all the
// room. Each rounds up and may always send one request, which costs at most one
// too many per activator and starves none.
func (g *Gate) hasRoom(p *pod) bool {
	limit := p.Settings.MaxConcurrency * p.Size()
	if limit == 0 || p.open == 0 {
		return true
	}
	mine := g.leased + max(g.queue.Len(), 1)
	all := mine + g.peers.Open
	share := (limit*mine + all - 1) / all
	// A peer that is above its share cannot recall what it has sent.
	return p.open < min(share, limit-g.peers.Pods[p.Addr])
}
