package app

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/rouse-scaler/rouse/internal/autoscale"
	"github.com/rouse-scaler/rouse/internal/kube"
	"github.com/rouse-scaler/rouse/internal/model"
)

// newArbiter gives a process that answers KEDA its part in the pools.
func (p *process) newArbiter() error {
	if p.decider == nil || p.cluster != nil && len(p.Models.Pools) == 0 {
		return nil
	}
	var store autoscale.Store = autoscale.Alone{}
	if p.cluster != nil {
		client, err := dynamic.NewForConfig(p.cluster)
		if err != nil {
			return err
		}
		// The scalers of one install are those that see the same objects.
		install := sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(p.Claims)), slices.Sorted(slices.Values(p.Namespaces))))
		store = &kube.LeaseStore{
			Client: client, Name: fmt.Sprintf("rouse-pools-%x", install[:4]), Identity: p.id, Log: p.Log,
			Namespace: func(ctx context.Context) (string, error) { return ownNamespace(ctx, client) },
		}
	}
	p.decider.Arbiter = autoscale.New(autoscale.Config{
		Catalog: p.catalog, Store: store, Log: p.Log,
		Demand: p.decider.Demand, Wish: p.decider.Wish, Settled: p.decider.Settled,
		OnChange: p.edges.Notify,
		OnHolds: func(holds map[model.Key]model.PoolNotice) {
			// An activator that also reports hears this from itself; both agree.
			if p.decider.Ledger.SetHolds(holds) && p.fleet != nil {
				p.fleet.Advise(p.id, holds)
			}
		},
	})
	p.decider.Pools = p.decider.Arbiter
	p.edges.Also = append(p.edges.Also, func(key model.Key) {
		if o := p.catalog.Table().Model(key); o != nil && o.Pooled() {
			p.decider.Arbiter.Poke()
		}
	})
	return nil
}

// ownNamespace returns that of the service account that Rouse runs as, or
// "default" for a person who runs it from outside.
func ownNamespace(ctx context.Context, client dynamic.Interface) (string, error) {
	api, review := schema.GroupVersion{Group: "authentication.k8s.io", Version: "v1"}, new(unstructured.Unstructured)
	review.SetGroupVersionKind(api.WithKind("SelfSubjectReview"))
	review, err := client.Resource(api.WithResource("selfsubjectreviews")).Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("cannot find Rouse's own namespace: %w", err)
	}
	user, _, _ := unstructured.NestedString(review.Object, "status", "userInfo", "username")
	if account, ok := strings.CutPrefix(user, "system:serviceaccount:"); ok {
		namespace, _, _ := strings.Cut(account, ":")
		return namespace, nil
	}
	return metav1.NamespaceDefault, nil
}
