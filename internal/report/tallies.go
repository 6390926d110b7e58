package report

import (
	"maps"
	"sync"
	"time"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	reportv1 "github.com/rouse-scaler/rouse/proto/rouse/report/v1"
)

// tokenMemory is how long a silent activator's totals are remembered. If it
// returns within that time, they are not counted a second time.
const tokenMemory = 24 * time.Hour

// A ledger sums the tallies that activators report. It adds what each total has
// grown by, so a sum keeps the part of an activator that has left.
type ledger struct {
	mu      sync.Mutex
	sums    map[model.Key]model.Tallies
	sources map[string]*source // By activator.
}

// A source is the highest totals that one activator has reported.
type source struct {
	heard  time.Time
	totals map[counter]model.Tally
}

type counter struct {
	model  model.Key
	id     uint64
	tenant string
}

func newLedger() *ledger {
	return &ledger{sums: map[model.Key]model.Tallies{}, sources: map[string]*source{}}
}

// record takes reports in any order, and any number of times.
func (l *ledger) record(report *reportv1.ReportRequest, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.sources[report.GetActivator()]
	if s == nil {
		s = &source{totals: map[counter]model.Tally{}}
		l.sources[report.GetActivator()] = s
	}
	s.heard = now
	for _, msg := range report.GetModels() {
		key := model.Key{Namespace: msg.GetNamespace(), Name: msg.GetModel()}
		for _, t := range msg.GetTokens() {
			if l.sums[key] == nil {
				l.sums[key] = model.Tallies{}
			}
			c := counter{key, msg.GetTokensId(), t.GetTenant()}
			growth := decodeTally(t).Beyond(s.totals[c])
			s.totals[c] = s.totals[c].Plus(growth)
			l.sums[key].Add(c.tenant, growth)
		}
	}
}

// prune forgets the models that are not in t, and the activators that are long gone.
func (l *ledger) prune(t *catalog.Table, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.sources, func(_ string, s *source) bool { return now.Sub(s.heard) > tokenMemory })
	if !t.Loaded() {
		return
	}
	maps.DeleteFunc(l.sums, func(key model.Key, _ model.Tallies) bool { return t.Model(key) == nil })
	for _, s := range l.sources {
		maps.DeleteFunc(s.totals, func(c counter, _ model.Tally) bool { return t.Model(c.model) == nil })
	}
}

// Tallies returns a model's at every activator that has reported here,
// each since it started. The caller may keep the result.
func (g *Aggregator) Tallies(key model.Key) model.Tallies {
	g.tokens.mu.Lock()
	sum := maps.Clone(g.tokens.sums[key])
	g.tokens.mu.Unlock()
	if g.Local == nil {
		return sum
	}
	if m := g.Local.Model(key); m != nil {
		own := m.Tallies()
		if sum == nil {
			return own
		}
		for tenant, t := range own {
			sum[tenant] = sum[tenant].Plus(t)
		}
	}
	return sum
}

func encodeTallies(ts model.Tallies) (msgs []*reportv1.Tokens) {
	for tenant, t := range ts {
		msgs = append(msgs, &reportv1.Tokens{
			Tenant:       tenant,
			Input:        t.Input,
			Output:       t.Output,
			Cached:       t.Cached,
			Answers:      t.Answers,
			WithoutUsage: t.WithoutUsage,
			Requests:     t.Requests,
			Failed:       t.Failed,
			Remote:       t.Remote,
			GpuMicros:    t.GPUMicros,
		})
	}
	return msgs
}

func decodeTally(msg *reportv1.Tokens) model.Tally {
	return model.Tally{
		Tokens:       model.Tokens{Input: msg.GetInput(), Output: msg.GetOutput(), Cached: msg.GetCached()},
		Answers:      msg.GetAnswers(),
		WithoutUsage: msg.GetWithoutUsage(),
		Requests:     msg.GetRequests(),
		Failed:       msg.GetFailed(),
		Remote:       msg.GetRemote(),
		GPUMicros:    msg.GetGpuMicros(),
	}
}
