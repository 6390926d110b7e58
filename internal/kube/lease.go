package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"go.uber.org/atomic"
	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/rouse-scaler/rouse/internal/autoscale"
)

const recordAnnotation = "rouse/pools"

// LeaseStore is a store in two Lease objects: one for the election, and one whose
// annotation is the record. A write names the revision that it replaces, so a
// leader that has not noticed its defeat cannot undo its successor's decision.
type LeaseStore struct {
	Client dynamic.Interface
	// Namespace finds where the Leases live.
	Namespace func(context.Context) (string, error)
	Name      string
	Identity  string
	Log       *zap.Logger

	namespace  atomic.Pointer[string]
	leadsUntil atomic.Pointer[time.Time]
	failure    atomic.Error
}

func (l *LeaseStore) recordName() string { return l.Name + "-state" }

// Run implements Store.
func (l *LeaseStore) Run(ctx context.Context, seen func(autoscale.Record), elected func()) {
	var election sync.WaitGroup
	defer election.Wait()
	for ctx.Err() == nil {
		var err error
		if l.namespace.Load() == nil {
			var namespace string
			if namespace, err = l.Namespace(ctx); err == nil {
				l.namespace.Store(&namespace)
				election.Go(func() { l.campaign(ctx, elected) })
			}
		}
		if err == nil {
			err = l.follow(ctx, seen)
		}
		if before := l.failure.Swap(err); err != nil && before == nil && ctx.Err() == nil {
			l.Log.Error("cannot read the pools' Lease", zap.Error(err))
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPeriod / 4):
		}
	}
}

// follow reads the record, and then its changes for as long as one watch lasts.
// An informer would do, but after an outage it backs off for half a minute, in
// which two scalers would give KEDA different answers.
func (l *LeaseStore) follow(ctx context.Context, seen func(autoscale.Record)) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	leases := l.client()
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + l.recordName()}
	list, err := leases.List(ctx, options)
	if err != nil {
		return err
	}
	if len(list.Items) == 0 {
		seen(autoscale.Record{})
	} else {
		seen(l.decode(&list.Items[0]))
	}
	options.ResourceVersion = list.GetResourceVersion()
	changes, err := leases.Watch(ctx, options)
	if err != nil {
		return err
	}
	defer changes.Stop()
	l.failure.Store(nil)
	for event := range changes.ResultChan() {
		if lease, ok := event.Object.(*unstructured.Unstructured); ok && (event.Type == watch.Added || event.Type == watch.Modified) {
			seen(l.decode(lease))
		}
	}
	return nil
}

// decode starts afresh from a record that cannot be read. Running models are
// then found running, and keep their room.
func (l *LeaseStore) decode(lease *unstructured.Unstructured) autoscale.Record {
	var r autoscale.Record
	if err := json.Unmarshal([]byte(lease.GetAnnotations()[recordAnnotation]), &r); err != nil {
		l.Log.Warn("the pools' Lease holds no decision that can be read", zap.Error(err))
		r = autoscale.Record{Version: time.Now().UnixNano()}
	}
	r.Revision = lease.GetResourceVersion()
	return r
}

// Save implements Store.
func (l *LeaseStore) Save(ctx context.Context, r autoscale.Record) (autoscale.Record, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name: l.recordName(), ResourceVersion: r.Revision, Annotations: map[string]string{recordAnnotation: string(data)},
	}}
	revision, err := l.write(ctx, lease)
	if apierrors.IsNotFound(err) {
		lease.ResourceVersion = ""
		revision, err = l.write(ctx, lease)
	}
	if err != nil {
		return r, fmt.Errorf("lease %s: %w", lease.Name, err)
	}
	r.Revision = revision
	return r, nil
}

func (l *LeaseStore) client() dynamic.ResourceInterface {
	return l.Client.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases")).Namespace(*l.namespace.Load())
}

// write replaces the revision that lease names, or creates it if it names none.
func (l *LeaseStore) write(ctx context.Context, lease *coordinationv1.Lease) (revision string, err error) {
	lease.SetGroupVersionKind(coordinationv1.SchemeGroupVersion.WithKind("Lease"))
	object := new(unstructured.Unstructured)
	if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(lease); err != nil {
		return "", err
	}
	if lease.ResourceVersion == "" {
		object, err = l.client().Create(ctx, object, metav1.CreateOptions{})
	} else {
		object, err = l.client().Update(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return "", err
	}
	return object.GetResourceVersion(), nil
}

// Err implements Store.
func (l *LeaseStore) Err() error { return l.failure.Load() }
