// Package lease elects the scaler that leads, and stores the pools' decision.
package lease

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"
	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/rouse-scaler/rouse/internal/autoscale/decision"
	"github.com/rouse-scaler/rouse/internal/catalog"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

const recordAnnotation = "rouse/pools"

// While there is no leader nothing in a pool can wake, so these are short.
const (
	leaseDuration = 6 * time.Second
	renewDeadline = 2 * kube.ElectionTimeout
	retryPeriod   = 500 * time.Millisecond // With its jitter, a follower tries about each second.
)

const (
	// unhurriedPeriod replaces retryPeriod where nothing waits for a leader. It is
	// also the time between the leader's writes to its Lease.
	unhurriedPeriod = 2 * time.Second
	// deniedPause is the time between attempts that lack a right, which is seldom granted soon.
	deniedPause = 5 * time.Second
	// discoveryTime is how long the activators may take to find a new pod, as CoreDNS
	// caches its answers for 30 s. The chart keeps the pod unready for a little longer.
	discoveryTime = 35 * time.Second
)

// A Store elects the scaler that leads, and keeps the pools' decision. It has
// two Leases: one for the election, and one whose annotation is the record. A write
// names the revision that it replaces, so a leader that has not noticed its defeat
// cannot undo its successor's decision.
type Store struct {
	Config

	// These are set once, before the first record is seen.
	leases          coordinationclient.LeaseInterface
	namespace, name string
	// eligible is when this scaler is sure to have heard from every activator. As
	// leader before then, it could stop a pod that it does not know to be busy.
	eligible time.Time

	leading atomic.Pointer[func() bool] // Nil until it has been elected.
	failure atomic.Error
}

// Config configures a Store.
type Config struct {
	Client *kube.Client
	// Claims, Namespaces and Catalog tell the install's Leases from those of others.
	Claims, Namespaces []string
	Catalog            *catalog.Catalog
	// Identity is this scaler's name in the election.
	Identity string
	// Unhurried trades a slower change of leader for fewer calls.
	Unhurried bool
	// FoundByDNS is set for a scaler that has no activator of its own.
	FoundByDNS bool
	Log        *zap.Logger
}

// NewStore returns the store of one install, which does nothing until Run.
func NewStore(cfg Config) *Store { return &Store{Config: cfg} }

// recordOf returns the name of the Lease that goes with an election's.
func recordOf(election string) string { return election + "-state" }

// Run implements autoscale.Store.
func (l *Store) Run(ctx context.Context, seen func(decision.Record), elected func()) {
	l.awaitCatalog(ctx)
	var election sync.WaitGroup
	defer election.Wait()
	for ctx.Err() == nil && l.name == "" {
		err := l.locate(ctx)
		overtaken := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if err == nil {
			election.Go(func() { l.campaign(ctx, elected) })
		} else if !overtaken {
			l.pauseAfter(ctx, err)
		}
	}
	for ctx.Err() == nil {
		l.pauseAfter(ctx, l.follow(ctx, seen))
	}
}

func (l *Store) awaitCatalog(ctx context.Context) {
	for table := l.Catalog.Table(); !table.Loaded() && ctx.Err() == nil; table = l.Catalog.Table() {
		select {
		case <-ctx.Done():
		case <-table.Replaced():
		}
	}
}

// pauseAfter records how an attempt has ended, and waits until the next is due.
func (l *Store) pauseAfter(ctx context.Context, err error) {
	before := l.failure.Swap(err)
	if err != nil && before == nil && ctx.Err() == nil {
		l.logFailure(err)
	}
	pause := l.period() / 2
	if apierrors.IsForbidden(err) {
		pause = deniedPause
	}
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}

func (l *Store) period() time.Duration {
	if l.Unhurried {
		return unhurriedPeriod
	}
	return retryPeriod
}

func (l *Store) logFailure(err error) {
	if len(l.Catalog.Table().Pools()) > 0 {
		l.Log.Error("cannot read the pools' Lease", zap.Error(err))
	} else {
		l.Log.Warn("cannot read the scalers' Lease; this one records no Events, and leaves scaling down to KEDA", zap.Error(err))
	}
}

func (l *Store) locate(ctx context.Context) error {
	me, err := l.Client.WhoAmI(ctx)
	if err != nil {
		return err
	}
	in := install{
		Account:    me.Account,
		Deployment: me.Deployment,
		Claims:     slices.Sorted(slices.Values(l.Claims)),
		Namespaces: slices.Sorted(slices.Values(l.Namespaces)),
	}
	serves := func(ref model.Ref) bool { return l.Catalog.Table().Workload(ref) != nil }
	name, err := in.join(ctx, l.Client, me.Namespace, serves)
	if err != nil {
		return err
	}
	l.leases, l.namespace, l.name = l.Client.Leases.Leases(me.Namespace), me.Namespace, name
	if inPod := me.Deployment != ""; inPod && l.FoundByDNS {
		l.eligible = time.Now().Add(discoveryTime)
	}
	l.Log.Info("found the scalers' Lease", zap.String("namespace", l.namespace), zap.String("name", name))
	return nil
}

// campaign stands for election until ctx ends, and then frees the Lease.
func (l *Store) campaign(ctx context.Context, elected func()) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(l.eligible)):
	}
	for ctx.Err() == nil {
		var elector *leaderelection.LeaderElector
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: l.name},
				Client:    l.Client.Election, LockConfig: resourcelock.ResourceLockConfig{Identity: l.Identity},
			},
			LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: l.period(), ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) {
					l.leading.Store(new(func() bool { return term.Err() == nil && elector.IsLeader() }))
					l.Log.Info("leading the scalers")
					elected()
				},
				OnStoppedLeading: func() {}, // The end of the term says so.
			},
		})
		if err != nil {
			panic(err) // Only the constants above can be wrong.
		}
		elector.Run(ctx)
	}
}

// Leading implements autoscale.Store.
func (l *Store) Leading() bool {
	leading := l.leading.Load()
	return leading != nil && (*leading)()
}

// follow reads the record, and then its changes for as long as one watch lasts.
// An informer would do, but after an outage it backs off for half a minute, in
// which two scalers would give KEDA different answers.
func (l *Store) follow(ctx context.Context, seen func(decision.Record)) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + recordOf(l.name)}
	list, err := l.leases.List(ctx, options)
	if err != nil {
		return err
	}
	if len(list.Items) == 0 {
		seen(decision.Record{})
	} else {
		seen(l.decode(&list.Items[0]))
	}
	options.ResourceVersion = list.ResourceVersion
	changes, err := l.leases.Watch(ctx, options)
	if err != nil {
		return err
	}
	defer changes.Stop()
	l.failure.Store(nil)
	for event := range changes.ResultChan() {
		lease, ok := event.Object.(*coordinationv1.Lease)
		switch {
		case !ok:
		case event.Type == watch.Deleted:
			seen(decision.Record{})
		case event.Type == watch.Added, event.Type == watch.Modified:
			seen(l.decode(lease))
		}
	}
	return nil
}

// decode takes a record that cannot be read for none.
func (l *Store) decode(lease *coordinationv1.Lease) decision.Record {
	var r decision.Record
	if err := json.Unmarshal([]byte(lease.Annotations[recordAnnotation]), &r); err != nil {
		l.Log.Warn("the pools' Lease holds no decision that can be read", zap.Error(err))
		r = decision.Record{}
	}
	r.Revision = lease.ResourceVersion
	return r
}

// Save implements autoscale.Store.
func (l *Store) Save(ctx context.Context, r decision.Record) (decision.Record, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name: recordOf(l.name), ResourceVersion: r.Revision, Annotations: map[string]string{recordAnnotation: string(data)},
	}}
	var saved *coordinationv1.Lease
	if r.Revision != "" {
		saved, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if r.Revision == "" || apierrors.IsNotFound(err) {
		lease.ResourceVersion = ""
		saved, err = l.leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	if err != nil {
		return r, fmt.Errorf("lease %s: %w", lease.Name, err)
	}
	r.Revision = saved.ResourceVersion
	return r, nil
}

// Err implements autoscale.Store.
func (l *Store) Err() error { return l.failure.Load() }
