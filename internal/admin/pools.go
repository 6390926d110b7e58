package admin

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
)

var (
	poolLabels   = []string{"pool"}
	memberLabels = []string{"pool", "namespace", "name"}

	poolGPUs    = descs("GPUs in the pool.", poolLabels, "rouse_pool_gpus")
	poolGranted = descs("GPUs of the replicas that Rouse asks for.", poolLabels, "rouse_pool_granted_gpus")
	poolHolder  = descs("GPUs granted to one ScaledObject.", memberLabels, "rouse_pool_holder_gpus")
	poolTurn    = descs("A waiting ScaledObject's place in line; 1 is next.", memberLabels, "rouse_pool_turn")
	poolLeader  = descs("1 on the scaler that decides for the pools.", nil, "rouse_pool_leader")
)

func (a *Handler) pools(t *catalog.Table) []autoscale.PoolStatus {
	if a.Autoscaler == nil {
		return nil
	}
	return a.Autoscaler.Pools.Status(t)
}

// poolNote says why a workload has no room in its pool, or is about to lose it.
func (a *Handler) poolNote(w *catalog.Workload, pools []autoscale.PoolStatus, now time.Time) string {
	if w.Group == nil || pools == nil {
		return ""
	}
	return a.Autoscaler.Pools.Explain(w.Group, pools, now)
}

func poolStatus(s autoscale.PoolStatus, t *catalog.Table) status.Pool {
	p := status.Pool{Name: s.Name, GPUs: s.GPUs.Float(), GrantedGPUs: s.Granted.Float(), MaxParked: s.MaxParked, Holders: []status.Holder{}, Waiting: []string{}}
	granted := map[model.Ref]model.GPUs{}
	for _, h := range s.Holders {
		granted[h.Ref] = h.GPUs
		p.Holders = append(p.Holders, status.Holder{Object: h.Ref.String(), GPUs: h.GPUs.Float(), Draining: h.Draining})
	}
	for _, h := range s.Parked {
		granted[h.Ref] = h.Settings.GPUs // Its pod is not on its way out.
		p.Parked = append(p.Parked, status.Holder{Object: h.Ref.String(), GPUs: h.GPUs.Float()})
	}
	for _, o := range s.Waiting {
		p.Waiting = append(p.Waiting, o.Ref.String())
	}
	for w := range t.Workloads() {
		if w.Settings.Pool != s.Name {
			continue
		}
		// The pods that a rollout adds are beyond the grant too, but are not on their way out.
		pods := w.Status().Counts.Running - w.Status().Surge() + w.Status().Counts.Terminating
		if over := model.GPUs(pods)*w.Settings.GPUs - granted[w.Ref]; over > 0 {
			p.Stopping = append(p.Stopping, status.Holder{Object: w.Ref.String(), GPUs: over.Float()})
		}
	}
	return p
}

func (a *Handler) collectPools(ch chan<- prometheus.Metric, pools []autoscale.PoolStatus) {
	for _, s := range pools {
		emit(ch, poolGPUs, prometheus.GaugeValue, s.GPUs.Float(), s.Name)
		emit(ch, poolGranted, prometheus.GaugeValue, s.Granted.Float(), s.Name)
		for _, h := range slices.Concat(s.Holders, s.Parked) {
			emit(ch, poolHolder, prometheus.GaugeValue, h.GPUs.Float(), s.Name, h.Ref.Namespace, h.Ref.Name)
		}
		for i, o := range s.Waiting {
			emit(ch, poolTurn, prometheus.GaugeValue, i+1, s.Name, o.Ref.Namespace, o.Ref.Name)
		}
	}
	if pools != nil {
		emit(ch, poolLeader, prometheus.GaugeValue, bit(a.Autoscaler.Pools.Leading()))
	}
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
