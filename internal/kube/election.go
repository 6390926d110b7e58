package kube

import (
	"context"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// client-go has an election, but it links every API group: a fifth of the
// binary. This one can be small because it need not be perfect. Two leaders
// would do no harm, as only one of them can replace a given record.

// While there is no leader nothing in a pool can wake, so these are short.
const (
	leaseDuration = 6 * time.Second
	renewDeadline = 4 * time.Second
	retryPeriod   = time.Second
)

// A sighting is when a revision of the Lease was first seen. Going by that, and
// not by the time written in it, the scalers need no common clock.
type sighting struct {
	revision string
	at       time.Time
}

// campaign takes or renews the Lease each second, and frees it when ctx ends.
func (l *LeaseStore) campaign(ctx context.Context, elected func()) {
	ticker := time.NewTicker(retryPeriod)
	defer ticker.Stop()
	var seen sighting
	var failed bool
	for ctx.Err() == nil {
		began := time.Now()
		won, err := l.contend(ctx, &seen, l.Identity)
		lost := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		switch {
		case won:
			wasLeading := l.Leading()
			if l.leadsUntil.Store(new(began.Add(renewDeadline))); !wasLeading {
				l.Log.Info("deciding for the pools")
				elected()
			}
		case err == nil:
			l.leadsUntil.Store(nil)
		case !lost && !failed && ctx.Err() == nil:
			l.Log.Error("cannot take part in the pools' election", zap.Error(err))
		}
		failed = err != nil && !lost
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
	if l.leadsUntil.Swap(nil) != nil {
		_, _ = l.contend(context.WithoutCancel(ctx), &seen, "") // If this fails, it runs out.
	}
}

// contend writes holder into the Lease, unless another scaler has it.
func (l *LeaseStore) contend(ctx context.Context, seen *sighting, holder string) (won bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.Name}}
	found, err := l.client().Get(ctx, l.Name, metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, lease)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return false, err
	}
	if lease.ResourceVersion != seen.revision {
		*seen = sighting{lease.ResourceVersion, time.Now()}
	}
	if other := lease.Spec.HolderIdentity; other != nil && *other != "" && *other != l.Identity && time.Since(seen.at) < leaseDuration {
		return false, nil
	}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &holder, RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(leaseDuration.Seconds())),
	}
	_, err = l.write(ctx, lease)
	return err == nil, err
}

// Leading implements Store.
func (l *LeaseStore) Leading() bool {
	until := l.leadsUntil.Load()
	return until != nil && time.Now().Before(*until)
}
