// Package scrape reads models' pod metrics in the background, so that no
// answer to KEDA waits for a pod.
package scrape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rouse-scaler/rouse/internal/autoscale/policy"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/podclient"
)

const (
	interval = 5 * time.Second
	timeout  = 4 * time.Second
	maxPage  = 16 << 20
)

// A Scraper keeps the readings of every object that has a pod metric.
type Scraper struct {
	catalog *catalog.Catalog
	client  *podclient.Client

	mu     sync.Mutex
	series map[model.Ref]*series
}

// New returns a scraper that does nothing until Run.
func New(c *catalog.Catalog, client *podclient.Client) *Scraper {
	// A kept connection would be reused just as the server's 5 s run out.
	return &Scraper{catalog: c, client: client}
}

// Run scrapes until ctx ends.
func (s *Scraper) Run(ctx context.Context) { wait.NonSlidingUntilWithContext(ctx, s.round, interval) }

func (s *Scraper) round(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	now := time.Now()
	var objects sync.WaitGroup
	defer objects.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	kept := map[model.Ref]*series{}
	for o := range s.catalog.Table().Workloads() {
		name := o.Settings.PodMetric
		if name == "" || !o.Live() {
			continue
		}
		history := s.series[o.Ref]
		if history == nil || history.name != name {
			history = &series{name: name}
		}
		kept[o.Ref] = history
		objects.Go(func() {
			results := s.pods(ctx, o.Status(), name)
			s.mu.Lock()
			defer s.mu.Unlock()
			history.add(results, now)
		})
	}
	s.series = kept
}

// A result is one pod's answer.
type result struct {
	value   float64
	running float64 // Its running requests, if value is its queue.
	err     error
}

func (s *Scraper) pods(ctx context.Context, w *catalog.Status, name string) map[string]result {
	results := map[string]result{}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, pod := range w.Pods {
		if pod.State != catalog.Ready {
			continue
		}
		wg.Go(func() {
			r := s.read(ctx, pod.Addr, name)
			if op, ok := errors.AsType[*net.OpError](r.err); ok && op.Op == "dial" && w.Static {
				return // A file also lists where replicas may be, and are not.
			}
			mu.Lock()
			defer mu.Unlock()
			results[pod.Addr] = r
		})
	}
	wg.Wait()
	return results
}

// read returns the sum of a metric's series on one pod.
func (s *Scraper) read(ctx context.Context, addr, name string) (r result) {
	metrics, err := s.fetch(ctx, addr)
	if err != nil {
		return result{err: err}
	}
	r.value, r.err = metrics.sum(name)
	if gauge := runningGauges[plain(name)]; gauge != "" {
		r.running, _ = metrics.sum(gauge) // Without it, the queue alone sizes the model.
	}
	return r
}

func (s *Scraper) fetch(ctx context.Context, addr string) (page, error) {
	header := http.Header{"Accept": {"text/plain;version=0.0.4"}, "User-Agent": {"rouse-scrape"}}
	resp, err := s.client.Do(ctx, podclient.Call{Addr: addr, Path: "/metrics", Header: header})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("/metrics answered %d", resp.StatusCode)
	}
	return parse(http.MaxBytesReader(nil, resp.Body, maxPage))
}

// plain evens out the spellings that collectors give one metric.
var plain = strings.NewReplacer(":", "_", ".", "_", "/", "_").Replace

// A page is a pod's metrics, by family.
type page map[string]*dto.MetricFamily

func parse(text io.Reader) (page, error) {
	parser := expfmt.NewTextParser(prommodel.UTF8Validation)
	return parser.TextToMetricFamilies(text)
}

func (p page) sum(name string) (float64, error) {
	// A page may have the metric under two spellings, of which only one counts.
	totals := map[string]float64{}
	for familyName, family := range p {
		if !strings.HasPrefix(plain(name), plain(familyName)) {
			continue
		}
		samples, _ := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family) // A family of unknown type has none.
		for _, sample := range samples {
			if found := string(sample.Metric[prommodel.MetricNameLabel]); plain(found) == plain(name) {
				totals[found] += float64(sample.Value)
			}
		}
	}
	total, ok := totals[name]
	if !ok {
		for _, other := range totals {
			total, ok = max(total, other), true
		}
	}
	if !ok || math.IsNaN(total) || math.IsInf(total, 0) {
		return 0, fmt.Errorf("/metrics has no finite %s", name)
	}
	return total, nil
}

// Reading returns what is known of an object's pod metric, and why any of it
// is unknown. It does not wait.
func (s *Scraper) Reading(o *catalog.Workload) (policy.Reading, error) {
	if o.Settings.PodMetric == "" {
		return policy.Reading{}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	history := s.series[o.Ref]
	if history == nil || len(history.rounds) == 0 {
		return policy.Reading{Unsure: o.Status().Ready()}, nil
	}
	reading := policy.Reading{Value: history.reduce(o.Settings.OverTime)}
	reading.Busy = min(history.batch.busyPods(), len(history.pods))
	if ready := o.Status().Ready(); history.err != nil || ready > len(history.pods) {
		reading.Unsure = max(ready, len(history.pods))
	}
	return reading, history.err
}
