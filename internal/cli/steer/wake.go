package steer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rouse-scaler/rouse/internal/admin/status"
)

// Wake keeps the model up for a time, and returns once it is ready. Zero replicas
// means the size at which it usually wakes.
func (m *Model) Wake(ctx context.Context, replicas int, duration time.Duration) error {
	name := m.named.Model
	if replicas = cmp.Or(replicas, m.named.MinReplicasOnWake); replicas > m.named.MaxReplicas {
		return fmt.Errorf("--replicas is above the %d that %s may have; raise its maxReplicaCount or maxReplicas", m.named.MaxReplicas, name)
	}
	began := time.Now()
	until := began.Add(duration + time.Second - 1).Truncate(time.Second)
	if err := m.Orders.OrderWake(ctx, refOf(m.named), replicas, until); err != nil {
		return err
	}
	m.sayf("%s will stay up until %s.", name, until.Format(time.DateTime+" MST"))

	return m.follow(ctx, func(variants []status.Model) (bool, error) {
		v := variants[max(slices.IndexFunc(variants, func(v status.Model) bool { return v.Name == m.named.Name }), 0)]
		why := v.Reason
		if v.Wait != nil {
			why = v.Wait.Message
		}
		if v.Failure != nil && v.State == status.Unavailable {
			why += " (" + v.Failure.Summary() + ")"
		}
		switch {
		case v.ReadyReplicas >= replicas && v.KeptUntil.Equal(until):
			m.sayf("%s is ready after %v: %d of %d replicas.", name, time.Since(began).Round(time.Second), v.ReadyReplicas, replicas)
			return true, nil
		case v.State == status.Unavailable:
			return false, fmt.Errorf(`%s cannot wake: %s; the order holds until you run "rouse sleep"`, name, cmp.Or(v.Error, why))
		case !time.Now().Before(until):
			return false, fmt.Errorf("%s had %d of %d replicas ready when its time was up: %s", name, v.ReadyReplicas, replicas, why)
		case v.KeptUntil.Equal(until):
			m.sayProgress(v, replicas, why)
		case time.Since(began) > noticeTimeout:
			return false, errors.New("the order is not in force; another may have replaced it")
		}
		return false, nil
	})
}

// sayProgress gives one line for each cause of the wait, though its message counts the seconds.
func (m *Model) sayProgress(v status.Model, replicas int, why string) {
	stage := fmt.Sprint(v.State, v.ReadyReplicas, v.Replicas)
	if v.Wait != nil {
		stage += string(v.Wait.Cause)
	}
	if stage != m.stage {
		m.stage = stage
		m.sayf("%d of %d ready: %s", v.ReadyReplicas, replicas, why)
	}
}
