package watch

import (
	"context"
	"encoding/json"
	"fmt"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rouse-scaler/rouse/internal/kube"
)

// streamList lists objects as values of cached[T], and cuts each down before it
// reads the next. client-go would hold the whole answer, and all of it decoded.
// Pages would not help: the API server's cache ignores their limit.
func streamList[T any](
	ctx context.Context, c *kube.Client, r kube.Resource, namespace string, options metav1.ListOptions, log *zap.Logger,
) (runtime.Object, error) {
	body, err := r.In(c.REST.Get(), namespace).SetHeader("Accept", "application/json").
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()

	list, in := new(internalversion.List), json.NewDecoder(body)
	var raw json.RawMessage // Reused for each value.
	item := func() error {
		if err := in.Decode(&raw); err != nil {
			return err
		}
		list.Items = append(list.Items, shrink[T](func(into any) error { return kjson.Unmarshal(raw, into) }, log))
		return nil
	}
	err = eachElement(in, func() error {
		switch key, err := in.Token(); {
		case err != nil:
			return err
		case key == "metadata":
			return in.Decode(&list.ListMeta)
		case key == "items":
			return eachElement(in, item)
		}
		return in.Decode(&raw)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of %s: %w", r, err)
	}
	return list, nil
}

// eachElement has read take the elements of the array or object that comes next.
// It fails on one that is cut short, whose missing objects would pass for deleted.
func eachElement(in *json.Decoder, read func() error) error {
	if open, err := in.Token(); err != nil || open == nil {
		return err
	}
	for in.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := in.Token()
	return err
}
