package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Right is one thing that RBAC can allow.
type Right struct {
	Verb      string
	Resource  Resource
	Namespace string // Empty for all.
}

func (r Right) String() string {
	if r.Namespace == "" {
		return fmt.Sprintf("%s %s across the cluster", r.Verb, r.Resource)
	}
	return fmt.Sprintf("%s %s in the namespace %s", r.Verb, r.Resource, r.Namespace)
}

// A DeniedError names the right that the user lacks.
type DeniedError struct{ Right }

func (e *DeniedError) Error() string { return "you may not " + e.String() }

// IsDenied reports whether err is for want of a right.
func IsDenied(err error) bool { return errors.As(err, new(*DeniedError)) }

// Allows reports whether a service account has a right.
func (c *Client) Allows(ctx context.Context, namespace, account string, r Right) (bool, error) {
	var review authorizationv1.SubjectAccessReview
	review.Spec = authorizationv1.SubjectAccessReviewSpec{
		User:   fmt.Sprintf("system:serviceaccount:%s:%s", namespace, account),
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: r.Verb, Namespace: r.Namespace, Group: r.Resource.Group, Resource: r.Resource.Name, Subresource: r.Resource.Part,
		},
	}
	err := c.create(ctx, Resource{Group: authorizationv1.GroupName, Version: "v1", Name: "subjectaccessreviews"}, &review)
	return review.Status.Allowed, err
}

// A Self is who Rouse runs as.
type Self struct {
	Account string
	// Namespace is that of the service account, or "default" for a person who runs
	// Rouse from outside.
	Namespace string
	// Deployment is empty unless the account's token belongs to a pod of one.
	Deployment string
}

// podOfDeployment matches the two suffixes that Kubernetes generates, which have no vowels.
var podOfDeployment = regexp.MustCompile(`^(.+)-[^-aeiou]{1,10}-[^-aeiou]{5}$`)

// WhoAmI asks the cluster.
func (c *Client) WhoAmI(ctx context.Context) (Self, error) {
	var review authenticationv1.SelfSubjectReview
	if err := c.create(ctx, Resource{Group: authenticationv1.GroupName, Version: "v1", Name: "selfsubjectreviews"}, &review); err != nil {
		return Self{}, fmt.Errorf("cannot find Rouse's own namespace: %w", err)
	}
	user := review.Status.UserInfo
	me := Self{Account: user.Username, Namespace: metav1.NamespaceDefault}
	if account, ok := strings.CutPrefix(user.Username, "system:serviceaccount:"); ok {
		me.Namespace, _, _ = strings.Cut(account, ":")
	}
	for _, pod := range user.Extra["authentication.kubernetes.io/pod-name"] {
		if parts := podOfDeployment.FindStringSubmatch(pod); parts != nil {
			me.Deployment = parts[1]
		}
	}
	return me, nil
}

// create sends a review, and reads the answer into it.
func (c *Client) create(ctx context.Context, r Resource, review runtime.Object) error {
	body, err := json.Marshal(review)
	if err != nil {
		return err
	}
	req := r.In(c.REST.Post(), "").SetHeader("Content-Type", "application/json").Body(body)
	return c.decode(ctx, req, Right{Verb: "create", Resource: r}, review)
}
