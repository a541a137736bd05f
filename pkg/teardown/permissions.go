package teardown

import (
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
)

type permission = authorizationv1.ResourceAttributes

// checkPermissions asks for those that the run needs and the preflight has not used already.
func (f *Facts) checkPermissions(ctx context.Context, nodes []*nodeFacts) error {
	if len(nodes) == 0 {
		return nil
	}
	removal := permission{Verb: "create", Resource: "pods", Subresource: "eviction"}
	if f.policy.DisableEviction {
		removal = permission{Verb: "delete", Resource: "pods"}
	}
	// Each is first asked for everywhere. Only if that is denied is it asked for each node or namespace.
	for _, broad := range []permission{
		{Verb: "get", Resource: "nodes"}, {Verb: "patch", Resource: "nodes"}, {Verb: "delete", Resource: "nodes"},
		{Verb: "get", Resource: "pods"}, {Verb: "watch", Resource: "pods"}, removal,
	} {
		allowed, err := f.isAllowed(ctx, broad)
		for _, narrow := range narrowed(broad, nodes) {
			if err != nil || allowed {
				break
			}
			var has bool
			if has, err = f.isAllowed(ctx, narrow); err == nil && !has {
				f.denied = append(f.denied, describePermission(narrow))
			}
		}
		if err != nil {
			return f.tolerate(err, "create selfsubjectaccessreviews")
		}
	}
	return nil
}

func narrowed(broad permission, nodes []*nodeFacts) []permission {
	if broad.Verb == "watch" {
		return []permission{broad}
	}
	var narrow []permission
	for _, n := range nodes {
		one := broad
		if broad.Resource == "nodes" {
			one.Name = n.name
			narrow = append(narrow, one)
			continue
		}
		for _, pod := range n.pods {
			if one.Namespace = pod.Namespace; !drain.Stays(pod) && !slices.Contains(narrow, one) {
				narrow = append(narrow, one)
			}
		}
	}
	return narrow
}

func (f *Facts) isAllowed(ctx context.Context, wanted permission) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &wanted}}
	review, err := f.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func describePermission(p permission) string {
	text := p.Verb + " " + strings.TrimSuffix(p.Resource+"/"+p.Subresource+p.Name, "/")
	if p.Namespace != "" {
		text += " in " + p.Namespace
	}
	return text
}
