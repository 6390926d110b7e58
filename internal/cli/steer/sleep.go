package steer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
	"github.com/rouse-scaler/rouse/internal/kube/scaledobject"
)

const (
	// stopAfter leaves a Rouse that has --direct-scale-down the time to stop the model itself.
	stopAfter = 2 * time.Second
	// confirmAfter is how long a model must stay at zero. An HPA that read the replicas
	// just before the stop writes its own number over it, which is at least 1.
	confirmAfter = 2 * time.Second
)

// Sleep has the model finish its requests, and returns once it has no replicas.
func (m *Model) Sleep(ctx context.Context) error {
	name := m.named.Model
	variants, err := m.variants(ctx)
	if err != nil {
		return err
	}
	objects, err := m.objects(ctx, variants)
	if err != nil {
		return err
	}
	for _, v := range variants {
		if err := m.Orders.OrderSleep(ctx, refOf(v), time.Now()); err != nil {
			return err
		}
	}

	began, busy, noticed := time.Now(), time.Now(), false
	var stopped time.Time
	return m.follow(ctx, func(variants []status.Model) (bool, error) {
		running := slices.ContainsFunc(variants, func(v status.Model) bool { return v.Replicas > 0 })
		wanted := slices.IndexFunc(variants, func(v status.Model) bool { return v.DesiredReplicas != nil && *v.DesiredReplicas > 0 })
		switch v := variants[0]; {
		case !running && wanted < 0 && time.Since(stopped) < confirmAfter:
		case !running && wanted < 0:
			m.sayf("%s is asleep. Its GPUs are free once its pods have exited.", name)
			return true, nil
		case !v.PutToSleep && (noticed || time.Since(began) > noticeTimeout) && wanted >= 0:
			return false, fmt.Errorf("%s stays up, as it has had a new request or another order; stop its clients first", name)
		case !v.PutToSleep && wanted >= 0:
			busy = time.Now()
		case v.InFlight+v.Held > 0:
			m.sayf("Waiting for its open requests: %d.", v.InFlight+v.Held)
			noticed, busy = true, time.Now()
		case wanted >= 0 && variants[wanted].State == status.Draining:
			// A call to park cannot be taken back, and the replica is kept until it ends.
			m.sayf("Waiting for it to give up its room in the pool.")
			noticed, busy = true, time.Now()
		case wanted >= 0 && time.Since(busy) > noticeTimeout:
			return false, fmt.Errorf("%s stays up: %s", name, variants[wanted].Reason)
		case wanted < 0 && time.Since(busy) > stopAfter:
			busy, stopped = time.Now(), time.Now()
			return false, m.stop(ctx, objects)
		default:
			noticed = true
		}
		return false, nil
	})
}

// objects returns the variants' ScaledObjects, unless one keeps the model up. Under
// "rouse serve" there are none, as that stops the model itself.
func (m *Model) objects(ctx context.Context, variants []status.Model) (objects []*scaledobject.Object, _ error) {
	if m.cluster == nil {
		return nil, nil
	}
	for _, v := range variants {
		o, err := m.cluster.ScaledObject(ctx, refOf(v))
		if err != nil {
			return nil, err
		} else if why := o.KeptUp(); why != "" {
			return nil, fmt.Errorf("%s cannot sleep: the ScaledObject %s %s", m.named.Model, v.Name, why)
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// stop does what KEDA would do only after its cooldown.
func (m *Model) stop(ctx context.Context, objects []*scaledobject.Object) error {
	for _, o := range objects {
		if o.Spec.HasOtherScaler() {
			return fmt.Errorf("%s has no requests, but another trigger of %s may want it up; KEDA stops it when none does", m.named.Model, o.Name)
		}
		if err := m.cluster.StopTarget(ctx, o); err != nil {
			return fmt.Errorf("%s has no requests, and KEDA will stop it after its cooldown of %v; it cannot be stopped now: %w", m.named.Model, o.Spec.Timers().Cooldown, err)
		}
	}
	return nil
}
