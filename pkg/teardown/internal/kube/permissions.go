package kube

import (
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Denied are the permissions that a run needs and lacks, in words.
type Denied []string

// Tolerate adds a refusal to the list, so that the preflight can go on to find the others.
// It gives any other error back.
func (d *Denied) Tolerate(err error, permission string) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	if !slices.Contains(*d, permission) {
		*d = append(*d, permission)
	}
	return nil
}

// Need is a permission, and the nodes or the namespaces that it is needed for. With none, it is not needed.
type Need struct {
	Verb string
	// Group is empty for the core one.
	Group string
	// Resource may have a subresource after a slash.
	Resource string
	Places   []string
}

// Everywhere is the Places of a permission that is needed across all namespaces.
func Everywhere() []string { return []string{""} }

// NamespacesOf gives the Places of a permission that is needed for the objects.
func NamespacesOf[Object metav1.Object](objects []Object) []string {
	namespaces := make([]string, len(objects))
	for i, object := range objects {
		namespaces[i] = object.GetNamespace()
	}
	return namespaces
}

// Check adds each need that is not met.
func (d *Denied) Check(ctx context.Context, api API, needs ...Need) error {
	for _, need := range needs {
		if err := d.checkOne(ctx, api, need); err != nil {
			return d.Tolerate(err, "create selfsubjectaccessreviews")
		}
	}
	return nil
}

// checkOne first asks for the permission everywhere. Only if that is denied does it ask for each place.
func (d *Denied) checkOne(ctx context.Context, api API, need Need) error {
	if len(need.Places) == 0 {
		return nil
	}
	resource, subresource, _ := strings.Cut(need.Resource, "/")
	wide := authorizationv1.ResourceAttributes{
		Verb: need.Verb, Group: need.Group, Resource: resource, Subresource: subresource,
	}
	allowed, err := api.isAllowed(ctx, wide)
	if err != nil || allowed {
		return err
	}
	for _, place := range slices.Compact(slices.Sorted(slices.Values(need.Places))) {
		narrow := wide
		words := need.Verb + " " + need.Resource
		switch {
		case resource == "nodes":
			narrow.Name = place
			words += "/" + place
		case place != "":
			narrow.Namespace = place
			words += " in " + place
		}
		allowed, err := api.isAllowed(ctx, narrow)
		if err != nil {
			return err
		}
		if !allowed {
			*d = append(*d, words)
		}
	}
	return nil
}

func (a API) isAllowed(ctx context.Context, wanted authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &wanted
	review, err := a.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
