package activator

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/dispatch"
	"github.com/rouse-scaler/rouse/internal/activator/probe"
	"github.com/rouse-scaler/rouse/internal/activator/serverinfo"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/park"
)

// How often a pod is checked while requests wait for one, and otherwise.
const (
	urgentInterval = 100 * time.Millisecond
	calmInterval   = time.Second
)

// A check is the goroutine that probes one pod. The model's mutex guards it.
type check struct {
	interval time.Duration
	hurry    chan struct{} // Cuts a pause short.
	cancel   func()
	parked   bool // The server last said that it is.
}

// needsCheck reports whether p must be probed. starved means that requests are
// held and no pod is ready.
func needsCheck(p *dispatch.Pod, starved bool) bool {
	switch {
	case p.State() == dispatch.Removed, p.State() == dispatch.Withdrawn:
		return false
	case p.Pod.State == catalog.Ready:
		return !p.Passed() || p.Static || p.Settings.Park != ""
	}
	// Ahead of the kubelet, Rouse's check is the only one there is.
	return p.Passed() || starved && p.Settings.EarlyRelease
}

// scheduleChecks starts, stops and paces the checks. The caller holds the mutex.
func (m *Model) scheduleChecks() {
	held := m.dispatcher.Len() > 0
	starved := held && !m.dispatcher.HasPod()
	for p, c := range m.checks {
		if !needsCheck(p, starved) {
			c.cancel()
			delete(m.checks, p)
		}
	}
	for _, p := range m.dispatcher.Pods() {
		if !needsCheck(p, starved) {
			continue
		}
		interval := calmInterval
		if held && !p.Passed() {
			interval = urgentInterval
		}
		c := m.checks[p]
		if c == nil {
			c = m.startCheck(p)
		} else if interval < c.interval {
			select {
			case c.hurry <- struct{}{}:
			default:
			}
		}
		c.interval = interval
	}
}

func (m *Model) startCheck(p *dispatch.Pod) *check {
	ctx, cancel := context.WithCancel(context.Background())
	c, target, passed := &check{hurry: make(chan struct{}, 1), cancel: cancel}, p.Target, p.Passed()
	justChecked := p.Local && !p.Loaded // A process is listed only once it has passed the same check.
	m.checks[p] = c
	m.checking.Go(func() {
		for ctx.Err() == nil {
			status, parked := m.probe(ctx, target, passed, justChecked)
			justChecked = false
			m.update(func() {
				if ctx.Err() == nil {
					m.recordCheck(p, status)
					c.parked = parked
					m.firstChecks.answered(p)
				}
			})
			m.mu.Lock()
			interval := c.interval
			m.mu.Unlock()
			select {
			case <-ctx.Done():
			case <-c.hurry:
			case <-time.After(interval):
			}
			m.mu.Lock()
			target, passed = p.Target, p.Passed()
			m.mu.Unlock()
		}
	})
	return c
}

// probe returns the status of a readiness check. A parked server passes that, so it is
// asked too. The scalers' notices are not enough: an activator may be new, or cut off.
func (m *Model) probe(ctx context.Context, t dispatch.Target, passed, justChecked bool) (status int, parked bool) {
	config, status := m.activator.config, http.StatusOK
	if !passed && !justChecked || t.Static || t.State != catalog.Ready {
		status = config.Probe(ctx, t.Addr, t.Settings.ReadinessPath)
	}
	if t.Settings.Park == "" || !probe.Passes(status, t.Settings) {
		return status, false
	}
	asleep, err := config.Asleep(ctx, park.ServerAt(t.Addr, t.Settings))
	if _, unsupported := errors.AsType[park.UnsupportedError](err); asleep || err != nil && !unsupported && !passed {
		return http.StatusServiceUnavailable, asleep
	}
	return status, false
}

func (m *Model) recordCheck(p *dispatch.Pod, status int) {
	found := dispatch.Unchecked
	switch passes := probe.Passes(status, p.Settings); {
	case passes && (p.Pod.State == catalog.Ready || probe.Succeeds(status)):
		if found = dispatch.Serving; !p.Passed() {
			m.Server.Started(serverAt(p.Target))
		}
		ranAlready := p.Loaded || m.firstChecks.pending()
		if !ranAlready && !m.waitsForPool() {
			m.Meter.Loaded(time.Now())
		}
		p.Loaded = true
	case !passes && status > 0:
		found = dispatch.Loading
	case status == 0 && p.Static && (m.dispatcher.Len() == 0 || m.waitsForPool()):
		// A fixed address outlives its server, which is taken to have stopped if it
		// is silent before a wake. After a refused dial, it may only have stumbled.
		p.Loaded = false
	}
	m.dispatcher.Checked(p, found)
}

func serverAt(t dispatch.Target) serverinfo.Server {
	return serverinfo.Server{Addr: t.Addr, H2C: t.H2C, Settings: t.Settings}
}
