package watch

import (
	"context"
	"errors"
	"reflect"
	"time"

	"go.uber.org/atomic"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

// An informer caches one kind of object as values of type T. When a call to
// the API server fails it keeps what it has, so an outage removes nothing.
type informer[T any] struct {
	shared cache.SharedIndexInformer
	*health
}

// need says whether Rouse can do without a kind that it is not allowed to
// list, or that the cluster lacks.
type need bool

const (
	required need = true
	optional need = false
)

// health is the state of an informer's link to the API server.
type health struct {
	resource string
	need     need
	synced   cache.InformerSynced
	failure  atomic.Error // Of the last call.
}

// absent reports whether this is an optional kind that is not to be had.
func (h *health) absent() bool {
	err := h.err()
	return h.need == optional && !h.synced() && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err))
}

func (h *health) err() error { return h.failure.Load() }

// A cached is an object cut down to its identity and a T.
type cached[T any] struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	value *T
}

// DeepCopyObject is for runtime.Object. The value never changes, so it is shared.
func (c *cached[T]) DeepCopyObject() runtime.Object { return new(*c) }

func (c *cached[T]) ref() model.Ref { return model.Ref{Namespace: c.Namespace, Name: c.Name} }

// newInformer calls changed when an object comes, goes or differs in its T.
func newInformer[T any](
	s *Source, namespace string, r kube.Resource, selector string, need need, changed func(model.Ref, *T),
) informer[T] {
	h := &health{resource: r.Name, need: need}
	log := s.Log.With(zap.String("resource", r.Name), zap.String("namespace", namespace))
	note := func(ctx context.Context, err error) {
		if ctx.Err() == nil && h.note(err, log) {
			s.markAllChanged()
		}
	}
	client := s.Client.Dynamic.Resource(r.GVR()).Namespace(namespace)
	shared := cache.NewSharedIndexInformer(listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			return persist(ctx, note, func() (runtime.Object, error) { return streamList[T](ctx, s.Client, r, namespace, options, log) })
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			w, err := persist(ctx, note, func() (watch.Interface, error) { return client.Watch(ctx, options) })
			if err == nil {
				note(ctx, nil)
			}
			return w, err
		},
	}}, &unstructured.Unstructured{}, 0, cache.Indexers{})

	notify := func(obj any) {
		if gone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = gone.Obj
		}
		if c, ok := obj.(*cached[T]); ok {
			changed(c.ref(), c.value)
		}
	}
	// These calls fail only on an informer that has been started.
	_ = shared.SetTransform(func(obj any) (any, error) {
		if u, ok := obj.(*unstructured.Unstructured); ok { // From the watch.
			return shrink[T](func(into any) error { return runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, into) }, log), nil
		}
		return obj, nil
	})
	_ = shared.SetWatchErrorHandler(func(*cache.Reflector, error) {}) // note has logged it.
	_, _ = shared.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		DeleteFunc: notify,
		UpdateFunc: func(before, after any) {
			if !reflect.DeepEqual(before.(*cached[T]).value, after.(*cached[T]).value) {
				notify(before)
				notify(after)
			}
		},
	})
	h.synced = shared.HasSynced
	return informer[T]{shared, h}
}

// note records how a call has ended, and reports whether that is the first failure in a row.
func (h *health) note(err error, log *zap.Logger) (began bool) {
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return false
	}
	wasFailing := h.failure.Swap(err) != nil
	switch {
	case err == nil && wasFailing:
		log.Info("watching again")
	case err == nil, wasFailing:
	case h.absent():
		log.Info("going without", zap.Error(err))
	default:
		log.Error("cannot watch; known models are still served, but changes to them go unseen", zap.Error(err))
	}
	return err != nil && !wasFailing
}

// persist repeats a call each second while the API server cannot be reached.
// Left to client-go, the pause would grow to a minute, and outlast the outage.
func persist[T any](ctx context.Context, failed func(context.Context, error), call func() (T, error)) (T, error) {
	for {
		result, err := call()
		if err == nil {
			return result, nil
		}
		if failed(ctx, err); errors.As(err, new(*apierrors.StatusError)) {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(time.Second):
		}
	}
}

// listThenWatch opts out of streamed lists. API servers on an older etcd
// refuse them, and client-go's retries of them ignore cancellation.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// shrink cannot fail, since one odd object would then stall all the others.
func shrink[T any](decode func(into any) error, log *zap.Logger) *cached[T] {
	var identity struct {
		Metadata struct {
			Namespace       string `json:"namespace"`
			Name            string `json:"name"`
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	}
	c, id := &cached[T]{value: new(T)}, &identity.Metadata
	err := errors.Join(decode(&identity), decode(c.value))
	if c.Namespace, c.Name, c.ResourceVersion = id.Namespace, id.Name, id.ResourceVersion; err != nil {
		log.Error("cannot read all of an object", zap.Stringer("object", c.ref()), zap.Error(err))
	}
	if value, ok := any(c.value).(trimmer); ok {
		value.trim()
	}
	return c
}

// A trimmer drops what its type must decode, but need not keep.
type trimmer interface{ trim() }

// get returns nil if there is no such object.
func (i informer[T]) get(ref model.Ref) *T {
	if obj, ok, _ := i.shared.GetStore().GetByKey(ref.String()); ok {
		return obj.(*cached[T]).value
	}
	return nil
}

func (i informer[T]) list() []*cached[T] { return typed[T](i.shared.GetStore().List()) }

const groupIndex = "group"

// groupBy files each object under further references, for group to look up.
// It must be called before the informer starts.
func (i informer[T]) groupBy(groups func(model.Ref, *T) []model.Ref) {
	_ = i.shared.AddIndexers(cache.Indexers{groupIndex: func(obj any) (keys []string, _ error) {
		c := obj.(*cached[T])
		for _, group := range groups(c.ref(), c.value) {
			keys = append(keys, group.String())
		}
		return keys, nil
	}})
}

func (i informer[T]) group(key model.Ref) []*cached[T] {
	objects, _ := i.shared.GetIndexer().ByIndex(groupIndex, key.String())
	return typed[T](objects)
}

func typed[T any](objects []any) []*cached[T] {
	out := make([]*cached[T], len(objects))
	for i, obj := range objects {
		out[i] = obj.(*cached[T])
	}
	return out
}
