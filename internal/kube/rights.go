package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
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
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	reviews := Resource{Group: authorizationv1.GroupName, Version: "v1", Name: "subjectaccessreviews"}
	req := reviews.in(c.rest.Post(), "").SetHeader("Content-Type", "application/json").Body(body)
	err = c.decode(ctx, req, Right{Verb: "create", Resource: reviews}, &review)
	return review.Status.Allowed, err
}
