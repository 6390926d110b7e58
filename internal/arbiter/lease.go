package arbiter

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	recordAnnotation = "rouse/pools"

	// While there is no leader nothing in a pool can wake, so these are short.
	leaseDuration = 6 * time.Second
	renewDeadline = 4 * time.Second
	retryPeriod   = time.Second
)

// Leases is a store in two Lease objects: one for the election, and one whose
// annotation is the record. A write names the revision that it replaces, so a
// leader that has not noticed its defeat cannot undo its successor's decision.
type Leases struct {
	Client coordination.LeasesGetter
	// Namespace finds where the Leases live.
	Namespace func(context.Context) (string, error)
	Name      string
	Identity  string
	Log       *zap.Logger

	leases  atomic.Pointer[coordination.LeaseInterface]
	term    atomic.Pointer[context.Context] // Ends with the leadership.
	failure atomic.Pointer[error]
}

func (l *Leases) recordName() string { return l.Name + "-state" }

// Run implements Store.
func (l *Leases) Run(ctx context.Context, seen func(Record), elected func()) {
	var election sync.WaitGroup
	defer election.Wait()
	for ctx.Err() == nil {
		var err error
		if l.leases.Load() == nil {
			var namespace string
			if namespace, err = l.Namespace(ctx); err == nil {
				l.leases.Store(new(l.Client.Leases(namespace)))
				election.Go(func() { l.campaign(ctx, namespace, elected) })
			}
		}
		if err == nil {
			err = l.follow(ctx, seen)
		}
		if before := l.failure.Swap(&err); err != nil && (before == nil || *before == nil) && ctx.Err() == nil {
			l.Log.Error("cannot read the pools' Lease", zap.Error(err))
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPeriod / 4):
		}
	}
}

func (l *Leases) campaign(ctx context.Context, namespace string, elected func()) {
	for ctx.Err() == nil {
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: l.Name},
				Client:     l.Client,
				LockConfig: resourcelock.ResourceLockConfig{Identity: l.Identity},
			},
			LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) {
					l.term.Store(&term)
					elected()
				},
				OnStoppedLeading: func() {},
			},
		})
	}
}

// follow reads the record, and then its changes for as long as one watch lasts.
// An informer would do, but after an outage it backs off for half a minute, in
// which two scalers would give KEDA different answers.
func (l *Leases) follow(ctx context.Context, seen func(Record)) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	leases := *l.leases.Load()
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + l.recordName()}
	list, err := leases.List(ctx, options)
	if err != nil {
		return err
	}
	if len(list.Items) == 0 {
		seen(Record{})
	} else {
		seen(l.decode(&list.Items[0]))
	}
	options.ResourceVersion = list.ResourceVersion
	changes, err := leases.Watch(ctx, options)
	if err != nil {
		return err
	}
	defer changes.Stop()
	l.failure.Store(nil)
	for event := range changes.ResultChan() {
		if lease, ok := event.Object.(*coordinationv1.Lease); ok && event.Type != watch.Deleted {
			seen(l.decode(lease))
		}
	}
	return nil
}

// decode starts afresh from a record that cannot be read. Running models are
// then found running, and keep their room.
func (l *Leases) decode(lease *coordinationv1.Lease) Record {
	var r Record
	if err := json.Unmarshal([]byte(lease.Annotations[recordAnnotation]), &r); err != nil {
		l.Log.Warn("the pools' Lease holds no decision that can be read", zap.Error(err))
		r = Record{Version: time.Now().UnixNano()}
	}
	r.revision = lease.ResourceVersion
	return r
}

// Leading implements Store.
func (l *Leases) Leading() bool {
	term := l.term.Load()
	return term != nil && (*term).Err() == nil
}

// Save implements Store.
func (l *Leases) Save(ctx context.Context, r Record) (Record, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	leases := *l.leases.Load()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name: l.recordName(), ResourceVersion: r.revision, Annotations: map[string]string{recordAnnotation: string(data)},
	}}
	var saved *coordinationv1.Lease
	if r.revision != "" {
		saved, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if r.revision == "" || apierrors.IsNotFound(err) {
		lease.ResourceVersion = ""
		saved, err = leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	if err != nil {
		return r, fmt.Errorf("lease %s: %w", lease.Name, err)
	}
	r.revision = saved.ResourceVersion
	return r, nil
}

// Err implements Store.
func (l *Leases) Err() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}
