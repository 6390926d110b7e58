package main

import (
	"context"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/model"
	"github.com/rouse-scaler/rouse/internal/replay/sim"
	"github.com/rouse-scaler/rouse/internal/replay/trace"
	"github.com/rouse-scaler/rouse/test/proc"
	"github.com/rouse-scaler/rouse/test/rig"
)

// capacityRPS is stated, since simulated pods show no limit, and the model would stay at one replica.
const capacityRPS = "1"

// podSeconds adds up the time that pods exist, from now until end. Unlike the
// Deployment's replicas, that includes their stopping, which a replay bills too.
func podSeconds(ctx context.Context, r *rig.Rig, namespace string, end time.Time) (float64, error) {
	pods := r.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(namespace)
	var total float64
	for from := time.Now(); from.Before(end); {
		list, err := pods.List(ctx, metav1.ListOptions{})
		if err != nil {
			return 0, err
		}
		if err := rig.Sleep(ctx, 200*time.Millisecond); err != nil {
			return 0, err
		}
		to := time.Now()
		total += float64(len(list.Items)) * min(to.Sub(from), end.Sub(from)).Seconds()
		from = to
	}
	return total, nil
}

// compare replays the arrivals, and prints how far that is from the actual replica-seconds.
func compare(arrivals []arrival, actual float64) error {
	stated := map[string]string{"capacityRPS": capacityRPS}
	settings, err := model.Parse(stated, model.Target{Name: llama.Name}, model.StandardDefaults)
	if err != nil {
		return err
	}
	definition := catalog.Spec{Ref: model.Ref{Namespace: metav1.NamespaceDefault, Name: llama.Name}, Settings: settings}
	tr := &trace.Trace{Models: []string{llama.Name}}
	for _, a := range arrivals {
		tr.Requests = append(tr.Requests, trace.Request{At: a.offset, Duration: time.Duration(a.answer) * rig.TokenInterval})
	}
	// With no Timers it has KEDA's and the HPA's defaults, as the cluster does.
	result, err := sim.Run(tr, sim.Config{
		Content:  catalog.Content{Entries: []catalog.Entry{{Spec: definition}}},
		LoadTime: llama.LoadTime, StopTime: llama.StopTime,
	})
	if err != nil {
		return fmt.Errorf("replay: %w", err)
	}

	replayed := result.Total.ReplicaSeconds
	fmt.Printf("replica-seconds in %.1f s: %.0f on the cluster, %.0f replayed\n", result.Duration.Seconds(), actual, replayed)
	percent := 100 * (replayed - actual) / actual
	proc.Verdict(math.Abs(percent) <= 10, "the replay is off by %+.1f%% (target: within 10%%)", percent)
	return nil
}
