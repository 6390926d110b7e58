package app

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/rouse-scaler/rouse/internal/arbiter"
	"github.com/rouse-scaler/rouse/internal/model"
)

// newArbiter gives a process that answers KEDA its part in the pools.
func (p *process) newArbiter() error {
	if p.decider == nil || p.cluster != nil && len(p.Models.Pools) == 0 {
		return nil
	}
	var store arbiter.Store = arbiter.Alone{}
	if p.cluster != nil {
		client, err := coordination.NewForConfig(p.cluster)
		if err != nil {
			return err
		}
		// The scalers of one install are those that see the same objects.
		install := sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(p.Claims)), slices.Sorted(slices.Values(p.Namespaces))))
		store = &arbiter.Leases{
			Client: client, Name: fmt.Sprintf("rouse-pools-%x", install[:4]), Identity: p.id, Log: p.Log,
			Namespace: func(ctx context.Context) (string, error) { return ownNamespace(ctx, p.cluster) },
		}
	}
	p.decider.Arbiter = arbiter.New(arbiter.Config{
		Catalog: p.catalog, Store: store, Log: p.Log,
		Demand: p.decider.Demand, Wish: p.decider.Wish, Settled: p.decider.Settled,
		OnChange: p.edges.Notify,
		OnHolds: func(holds map[model.Key]model.Hold) {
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
func ownNamespace(ctx context.Context, cluster *rest.Config) (string, error) {
	client, err := authentication.NewForConfig(cluster)
	if err != nil {
		return "", err
	}
	review, err := client.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("cannot find Rouse's own namespace: %w", err)
	}
	if account, ok := strings.CutPrefix(review.Status.UserInfo.Username, "system:serviceaccount:"); ok {
		namespace, _, _ := strings.Cut(account, ":")
		return namespace, nil
	}
	return metav1.NamespaceDefault, nil
}
