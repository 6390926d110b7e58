package local

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/probe"
)

// This file finds a server whose process lives while its engine is dead.

const (
	checkInterval = 3 * time.Second
	// sickAfter checks in a row must fail, with no request succeeding meanwhile.
	sickAfter = 4
	// A server that is at work may answer late, or with a 503. That is excused for longestBusy.
	longestBusy = 10 * time.Minute
	// sickDrain is how long the requests on a sick server get to end.
	sickDrain = 10 * time.Second
)

// A check is one of a server that has been ready.
type check struct {
	path   string
	status int  // Zero if there was no answer.
	late   bool // Its time ran out.
	passed bool
}

func (c check) mayBeBusy() bool {
	tryLater := c.status == http.StatusServiceUnavailable || c.status > 0 && c.status < http.StatusInternalServerError
	return c.late || tryLater
}

func (c check) String() string {
	if c.status == 0 {
		return "it no longer answered " + c.path
	}
	return fmt.Sprintf("it kept answering %s with %d", c.path, c.status)
}

// health is how a replica's last checks have gone.
type health struct {
	failingSince time.Time
	failedChecks int
	sickSince    time.Time
	calls        int // To park or unpark it, that are under way.
}

// A use is what a replica's requests show of it.
type use struct {
	open int
	// emptiedAt is when the end of a request last left it with none.
	servedAt, emptiedAt time.Time
}

// add records a check, and reports whether that has made the replica sick.
func (h *health) add(c check, u use, now time.Time) (sickened bool) {
	if !h.sickSince.IsZero() {
		return false
	}
	if c.passed {
		h.failingSince = time.Time{}
		return false
	}
	if h.failingSince.IsZero() || u.servedAt.After(h.failingSince) {
		h.failingSince = now
		h.failedChecks = 0
	}
	// A server that answers its check at once, yet has let all its requests end in vain, is not at work.
	inVain := !c.late && u.emptiedAt.After(h.failingSince)
	atWork := h.calls > 0 || u.open > 0 && !inVain
	if c.mayBeBusy() && atWork && now.Sub(h.failingSince) < longestBusy {
		return false
	}
	h.failedChecks++
	if h.failedChecks < sickAfter {
		return false
	}
	h.sickSince = now
	return true
}

// watchHealth checks a server until ctx ends. It reports each check that fails, and the first that then passes.
func (r *run) watchHealth(ctx context.Context) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(checkInterval):
		}
		settings := r.settings()
		began := time.Now()
		c := check{path: settings.ReadinessPath}
		c.status = r.config.Probe(ctx, r.replica.addr, c.path)
		c.late = time.Since(began) >= probe.Timeout
		c.passed = probe.Passes(c.status, settings)
		if (failing || !c.passed) && ctx.Err() == nil {
			r.report(event{kind: checked, check: c})
		}
		failing = !c.passed
	}
}
