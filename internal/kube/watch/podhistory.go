package watch

import (
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model/wait"
)

// A podHistory is what a workload's pods have shown, and their status no longer says.
type podHistory struct {
	loading  string // The pod that is being timed.
	loadTime time.Duration
	// loaded has the start of each pod that has been seen ready since then.
	loaded   map[string]time.Time
	flapping string // The pod whose last pull failed for a cause that may pass.
}

// startupOf returns a pod's state in the light of the past, and adds to that.
func (m *podHistory) startupOf(p *pod) catalog.Startup {
	startup, name := p.Startup, p.Metadata.Name
	switch {
	// Only a load that was seen under way is timed: a pod found ready may have
	// lost and regained its readiness long after it loaded.
	case startup.Cause == wait.Loading && time.Since(p.Started) < justStarted && !m.loaded[name].Equal(p.Started):
		m.loading = name
	case p.ready() && m.loading == name:
		m.loading, m.loadTime = "", max(startup.Since.Sub(p.Started), 0)
	case startup.Cause != wait.ImagePullFailed:
	case p.VagueBackOff:
		startup.Permanent = m.flapping != name
	case !startup.Permanent:
		m.flapping = name
	case m.flapping == name:
		m.flapping = ""
	}
	return startup
}

// remember notes which of the workload's present pods have loaded, so that a
// lapse in their readiness is not timed as a load.
func (m *podHistory) remember(pods []*pod) {
	loaded := map[string]time.Time{}
	for _, p := range pods {
		if name := p.Metadata.Name; p.ready() || m.loaded[name].Equal(p.Started) {
			loaded[name] = p.Started
		}
	}
	m.loaded = loaded
}

const justStarted = time.Minute
