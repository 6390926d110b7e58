package cluster

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// retryInterval paces every retry. There is no backoff, so that the harness
// adds next to nothing to the recovery times that tests observe.
const retryInterval = 50 * time.Millisecond

// decode gives the dynamic client's result its type. The typed clients would
// do this too, at the price of minutes of compilation.
func decode[T any](u *unstructured.Unstructured) (*T, error) {
	obj := new(T)
	return obj, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, obj)
}

func create[T any](ctx context.Context, resource dynamic.ResourceInterface, obj *T, subresources ...string) (*T, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	created, err := resource.Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{}, subresources...)
	if err != nil {
		return nil, err
	}
	return decode[T](created)
}

// A follower reports every change to a set of objects, in order. Unlike an
// informer it does not back off, and it calls its handler with no queue between.
type follower struct {
	resource dynamic.ResourceInterface
	selector string // on fields
	handle   func(obj *unstructured.Unstructured, gone bool)

	version string // where a watch resumes; empty when a list is needed
	known   map[types.UID]*unstructured.Unstructured
}

// run follows until ctx ends. Any error is taken for an outage and retried.
func (f *follower) run(ctx context.Context) {
	for {
		if f.version != "" || f.list(ctx) == nil {
			if err := f.watch(ctx); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
				f.version = ""
			}
		}
		if !sleep(ctx, retryInterval) {
			return
		}
	}
}

// list reports every object that exists, and those that went unobserved.
func (f *follower) list(ctx context.Context) error {
	list, err := f.resource.List(ctx, metav1.ListOptions{FieldSelector: f.selector})
	if err != nil {
		return err
	}
	vanished := f.known
	f.known = make(map[types.UID]*unstructured.Unstructured, len(list.Items))
	for _, obj := range list.Items {
		delete(vanished, obj.GetUID())
		f.report(&obj, false)
	}
	for _, obj := range vanished {
		f.report(obj, true)
	}
	f.version = list.GetResourceVersion()
	return nil
}

func (f *follower) watch(ctx context.Context) error {
	w, err := f.resource.Watch(ctx, metav1.ListOptions{FieldSelector: f.selector, ResourceVersion: f.version})
	if err != nil {
		return err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		obj, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		f.report(obj, event.Type == watch.Deleted)
		f.version = obj.GetResourceVersion()
	}
	return nil
}

func (f *follower) report(obj *unstructured.Unstructured, gone bool) {
	if gone {
		delete(f.known, obj.GetUID())
	} else {
		f.known[obj.GetUID()] = obj
	}
	f.handle(obj, gone)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
