package report

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/credentials"

	"github.com/rouse-scaler/rouse/internal/activator"
	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// NewID returns a name for this run of this activator.
func NewID() string {
	host, _ := os.Hostname() // Only for people who read logs.
	return host + "-" + rand.Text()[:12]
}

// Config configures a Reporter.
type Config struct {
	ID string
	// Targets are host:port pairs. Every address of each host gets reports.
	Targets   []string
	Activator *activator.Activator
	Resolve   func(ctx context.Context, host string) ([]string, error)
	Dial      func(ctx context.Context, network, addr string) (net.Conn, error)
	// Credentials is called for each connection, so that certificates can change.
	Credentials func() credentials.TransportCredentials
	Log         *zap.Logger
}

// A Reporter sends an activator's demand to every scaler. Each scaler has its own
// goroutine, so a slow one holds up neither a request nor another scaler.
type Reporter struct {
	Config
	sequence atomic.Uint64
	sent     atomic.Uint64
	failures atomic.Uint64

	mu        sync.Mutex
	links     map[*link]struct{}
	accounted time.Time // Up to when some scaler has been asked to count GPU time.

	peersMu sync.Mutex
	advice  map[*link]map[model.Key]model.Usage
	peers   map[model.Key]model.Usage // What the models have been told.
}

// NewReporter returns a reporter that does nothing until Run.
func NewReporter(cfg Config) *Reporter {
	return &Reporter{
		Config:    cfg,
		links:     map[*link]struct{}{},
		accounted: time.Now(),
		advice:    map[*link]map[model.Key]model.Usage{},
	}
}

// Run reports until ctx ends, and then once more.
func (r *Reporter) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, target := range r.Targets {
		wg.Go(func() { r.follow(ctx, target) })
	}
	wg.Wait()
}

// follow keeps one link to each address of target.
func (r *Reporter) follow(ctx context.Context, target string) {
	host, port, _ := net.SplitHostPort(target)
	var wg sync.WaitGroup
	defer wg.Wait()
	running := map[string]context.CancelFunc{}
	ticks := time.Tick(interval)
	for failing := false; ; {
		lookup, cancel := context.WithTimeout(ctx, silence)
		addrs, err := r.Resolve(lookup, host)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			r.Log.Warn("cannot resolve the scalers", zap.String("target", target), zap.Error(err))
		}
		failing = err != nil
		// While DNS is down, the scalers are most likely where they were.
		if dns, ok := errors.AsType[*net.DNSError](err); err == nil || ok && dns.IsNotFound {
			for addr, stop := range running {
				if !slices.Contains(addrs, addr) {
					stop()
					delete(running, addr)
				}
			}
		}
		for _, addr := range addrs {
			if running[addr] == nil {
				ctx, stop := context.WithCancel(ctx)
				running[addr] = stop
				l := &link{reporter: r, target: target, addr: net.JoinHostPort(addr, port), changes: model.NewChanges()}
				wg.Go(func() { l.run(ctx) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// Changed has a model reported at once. It never waits for the network.
func (r *Reporter) Changed(key model.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		l.changes.Add(key)
	}
}

// next returns l's next report: on every model, or only on those that have changed.
func (r *Reporter) next(l *link, partial bool) *reportv1.ReportRequest {
	changed := l.changes.Take()
	report := &reportv1.ReportRequest{
		Activator: r.ID,
		Sequence:  r.sequence.Add(1),
		Partial:   partial,
		HoldsSeen: new(l.holdsSeen.Load()), // It is read first, so that no model is older than it says.
	}
	now := time.Now()
	add := func(m *activator.Model) {
		if msg := encode(m, r.Activator.Loads(m.Key), now, l.tokensSent); msg != nil {
			report.Models = append(report.Models, msg)
		}
	}
	for _, key := range r.Activator.Unknown() {
		if !partial || slices.Contains(changed, key) {
			report.Models = append(report.Models, encodeUnknown(key, r.Activator.Loads(key)))
		}
	}
	if !partial {
		for m := range r.Activator.Models() {
			add(m)
		}
		l.tokensSent = now
		report.AccountedMs = uint64(r.account(l, now).Round(time.Millisecond).Milliseconds())
		report.Estimates = l.handover.due(&r.Activator.Estimates)
		return report
	}
	for _, key := range changed {
		if m := r.Activator.Model(key); m != nil {
			add(m)
		}
	}
	return report
}

// advise takes in what one scaler says of the pools and the other activators; nil
// withdraws it. Where scalers differ the larger figure wins, as a new one knows too little.
func (r *Reporter) advise(l *link, answer *reportv1.ReportResponse) {
	notices := decodeNotices(answer.GetHolds())
	r.Activator.SetNotices(l.target+" "+l.addr, notices)
	l.acknowledge(answer.GetHoldsVersion(), notices)
	for _, msg := range answer.GetEstimates() {
		ref, estimate := decodeEstimate(msg)
		l.handover.note(ref, estimate)
		r.Activator.Learn(ref, estimate)
	}

	r.peersMu.Lock()
	defer r.peersMu.Unlock()
	delete(r.advice, l)
	if answer != nil {
		r.advice[l] = map[model.Key]model.Usage{}
		for _, p := range answer.GetPeers() {
			r.advice[l][model.Key{Namespace: p.GetNamespace(), Name: p.GetModel()}] = decodeUsage(p.GetUsage())
		}
	}

	next := map[model.Key]model.Usage{}
	for key := range r.peers {
		next[key] = model.Usage{}
	}
	for _, advice := range r.advice {
		for key, usage := range advice {
			if usage.Size() > next[key].Size() {
				next[key] = usage
			}
		}
	}
	for key, usage := range next {
		if m := r.Activator.Model(key); m != nil {
			m.SetPeers(usage, r.advice[l][key])
		}
		if usage.Size() == 0 {
			delete(next, key)
		}
	}
	r.peers = next
}

// Health describes how the reports are faring.
type Health struct {
	Known     int // Addresses that the targets resolve to.
	Connected int // Those that answer reports.
	Sent      uint64
	Failures  uint64
}

// Health returns the present state of the links.
func (r *Reporter) Health() Health {
	h := Health{Sent: r.sent.Load(), Failures: r.failures.Load()}
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		h.Known++
		if l.up.Load() {
			h.Connected++
		}
	}
	return h
}
