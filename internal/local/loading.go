package local

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rouse-scaler/rouse/internal/activator/probe"
	"github.com/rouse-scaler/rouse/internal/local/output"
)

// This file waits for a server to load. Nothing announces the end of that, so it is asked:
// often at first, and after a line that suggests it, and less so the longer it takes.

const (
	// The pause between checks is a part of the time since either, within these bounds.
	pauseDivisor                      = 10
	shortestInterval, longestInterval = 10 * time.Millisecond, 500 * time.Millisecond
	// mostSigns bounds the lines that hurry the checks, as some servers print many that seem to.
	mostSigns = 10
	// searchInterval is the time between looks at where a server listens that does not answer.
	searchInterval = time.Second
)

// signs are what a server's output says of its load.
type signs struct {
	ready   chan struct{}
	count   atomic.Int64
	address atomic.Pointer[string]
}

func (s *signs) read(line string) {
	if s.count.Load() >= mostSigns || !output.SuggestsReady(line) {
		return
	}
	s.count.Add(1)
	if addr := output.Address(line); addr != "" {
		s.address.Store(&addr)
	}
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

// awaitReady fails with DeadlineExceeded after the model's wakeTimeout.
func (r *run) awaitReady(ctx context.Context) error {
	defer r.signs.count.Store(mostSigns)
	hurried := r.replica.started
	search := search{at: r.replica.started}
	for {
		settings := r.settings()
		limited, cancel := context.WithDeadline(ctx, r.replica.started.Add(settings.WakeTimeout))
		status := r.config.Probe(limited, r.replica.addr, settings.ReadinessPath)
		err := limited.Err()
		cancel()
		if probe.Passes(status, settings) {
			return nil
		}
		if err != nil {
			return err
		}
		r.searchElsewhere(&search, status != 0)

		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.signs.ready:
			hurried = time.Now()
		case <-time.After(min(max(time.Since(hurried)/pauseDivisor, shortestInterval), longestInterval)):
		}
	}
}

// A search is for where a server listens.
type search struct {
	at              time.Time
	found, reported string
}

// searchElsewhere reports an address that it has found twice, since a server that is
// about to answer has its address too. It sends nothing there, as that might not be HTTP.
func (r *run) searchElsewhere(s *search, answers bool) {
	if time.Since(s.at) < searchInterval {
		return
	}
	before := s.found
	s.at = time.Now()
	s.found = ""
	if !answers {
		s.found = r.otherAddresses()
	}
	if s.found == before && s.found != s.reported {
		s.reported = s.found
		r.report(event{kind: misplaced, elsewhere: s.found})
	}
}

// otherAddresses goes by the output where the sockets cannot be seen, as in a container.
func (r *run) otherAddresses() string {
	addrs := listeners(r.process.pid)
	if said := r.signs.address.Load(); len(addrs) == 0 && said != nil {
		addrs = []string{*said}
	}
	_, port, _ := net.SplitHostPort(r.replica.addr)
	for _, right := range []string{r.replica.addr, "0.0.0.0:" + port, "[::]:" + port} {
		if slices.Contains(addrs, right) {
			return ""
		}
	}
	return strings.Join(addrs, ", ")
}
