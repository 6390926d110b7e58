package activator

import (
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rouse-scaler/rouse/internal/model"
)

var (
	latencyBuckets = []float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}
	tokenBuckets   = []float64{0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5}
	wakeBuckets    = []float64{1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800}
)

// Series are a model's counters and histograms. They belong to the model, not
// to a shared vector, so they go when it does and no late request revives them.
type Series struct {
	// A model that never gets a request never pays for its histograms.
	get  func() *instruments
	made atomic.Pointer[instruments]
}

type instruments struct {
	requests              *prometheus.CounterVec
	ok                    prometheus.Counter // That of requests for 200, to spare most a lookup.
	batchDeferred         prometheus.Counter
	hold, firstByte, wake prometheus.Histogram
	firstToken, perToken  prometheus.Histogram

	remoteRequests, remoteDeclined, remoteTokens *prometheus.CounterVec

	workloadRequests                     *prometheus.CounterVec
	workloadFirstToken, workloadDuration *prometheus.HistogramVec

	tenantFirstToken *prometheus.HistogramVec
	tenantsMu        sync.Mutex
	timedTenants     map[string]bool
}

// mostTimedTenants bounds those that have a histogram, which is many series.
const mostTimedTenants = 50

func newSeries(key model.Key) *Series {
	s := &Series{}
	s.get = sync.OnceValue(func() *instruments {
		labels := prometheus.Labels{"namespace": key.Namespace, "model_name": key.Name}
		histogram := func(name, help string, buckets []float64) prometheus.Histogram {
			return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets, ConstLabels: labels})
		}
		counters := func(name, help string, by ...string) *prometheus.CounterVec {
			return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}, by)
		}
		in := new(instruments)
		in.requests = counters("rouse_requests_total",
			"Requests that have ended, by HTTP status; 499 if the client left first, 502 if the answer broke off.",
			"code")
		in.batchDeferred = counters("rouse_batch_deferred_total",
			"Requests of batch work that got a 429. They are in rouse_requests_total too.").WithLabelValues()
		in.hold = histogram("rouse_hold_duration_seconds",
			"Time that held requests waited for a pod.", latencyBuckets)
		in.firstByte = histogram("rouse_time_to_first_byte_seconds",
			"Time from a request's arrival to the pod's response headers.", latencyBuckets)
		in.wake = histogram("rouse_wake_duration_seconds",
			"Time from the first held request to the first ready pod.", wakeBuckets)
		in.firstToken = histogram("rouse_time_to_first_token_seconds",
			"Time from a streamed request's arrival to its first token.", latencyBuckets)
		in.perToken = histogram("rouse_time_per_output_token_seconds",
			"Mean time for each further token of a stream.", tokenBuckets)
		in.remoteRequests = counters("rouse_remote_requests_total",
			"Requests that a remote has had, by HTTP status.", "remote", "code")
		in.remoteDeclined = counters("rouse_remote_declined_total",
			"Times that a remote refused a request or could not be reached.", "remote")
		in.remoteTokens = counters("rouse_remote_tokens_total",
			"Tokens of the answers that a remote gave.", "remote", "tenant", "type")
		histograms := func(name, help, by string) *prometheus.HistogramVec {
			opts := prometheus.HistogramOpts{Name: name, Help: help, Buckets: latencyBuckets, ConstLabels: labels}
			return prometheus.NewHistogramVec(opts, []string{by})
		}
		in.workloadRequests = counters("rouse_workload_requests_total",
			"Requests that one of the workloads which share a model has had, by HTTP status.", "workload", "code")
		in.workloadFirstToken = histograms("rouse_workload_time_to_first_token_seconds",
			"Time from when a stream went to such a workload's pod to its first token.", "workload")
		in.workloadDuration = histograms("rouse_workload_request_duration_seconds",
			"Time that a request which succeeded spent on such a workload's pod.", "workload")
		in.tenantFirstToken = histograms("rouse_tenant_time_to_first_token_seconds",
			"Time from a streamed request's arrival to its first token, once tenants are named.", "tenant")
		in.timedTenants = map[string]bool{}
		in.ok = in.requests.WithLabelValues("200")
		s.made.Store(in)
		return in
	})
	return s
}

// Ended counts a request by its status.
func (s *Series) Ended(status int) {
	if in := s.get(); status == http.StatusOK {
		in.ok.Inc()
	} else {
		in.requests.WithLabelValues(strconv.Itoa(status)).Inc()
	}
}

// BatchDeferred counts a request of batch work that has been told to come back.
func (s *Series) BatchDeferred() { s.get().batchDeferred.Inc() }

// RemoteEnded counts a request that a remote has had.
func (s *Series) RemoteEnded(remote, tenant string, status int, used model.Tokens) {
	in := s.get()
	in.remoteRequests.WithLabelValues(remote, strconv.Itoa(status)).Inc()
	in.remoteTokens.WithLabelValues(remote, tenant, "input").Add(float64(used.Input))
	in.remoteTokens.WithLabelValues(remote, tenant, "output").Add(float64(used.Output))
	in.remoteTokens.WithLabelValues(remote, tenant, "cached").Add(float64(used.Cached))
}

// RemoteDeclined counts a try on a remote after which the request went on waiting.
func (s *Series) RemoteDeclined(remote string) { s.get().remoteDeclined.WithLabelValues(remote).Inc() }

func (s *Series) held(d time.Duration) { s.get().hold.Observe(d.Seconds()) }

// FirstByte records how long a request waited for its answer to begin.
func (s *Series) FirstByte(d time.Duration) { s.get().firstByte.Observe(d.Seconds()) }

// TenantFirstToken records how long a tenant's stream waited for that.
func (s *Series) TenantFirstToken(tenant string, d time.Duration) {
	in := s.get()
	in.tenantsMu.Lock()
	if len(in.timedTenants) >= mostTimedTenants && !in.timedTenants[tenant] {
		tenant = model.OtherTenants
	}
	in.timedTenants[tenant] = true
	in.tenantsMu.Unlock()
	in.tenantFirstToken.WithLabelValues(tenant).Observe(d.Seconds())
}

func (s *Series) woke(d time.Duration) { s.get().wake.Observe(d.Seconds()) }

// Collect sends the series to a Prometheus scrape.
func (s *Series) Collect(ch chan<- prometheus.Metric) {
	if in := s.made.Load(); in != nil {
		in.requests.Collect(ch)
		in.remoteRequests.Collect(ch)
		in.remoteDeclined.Collect(ch)
		in.remoteTokens.Collect(ch)
		in.workloadRequests.Collect(ch)
		in.workloadFirstToken.Collect(ch)
		in.workloadDuration.Collect(ch)
		in.tenantFirstToken.Collect(ch)
		ch <- in.batchDeferred
		ch <- in.hold
		ch <- in.firstByte
		ch <- in.firstToken
		ch <- in.perToken
		ch <- in.wake
	}
}
