package kubeapi

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// EachItem visits what a typed client's List gives, a page at a time, so that a large cluster takes
// little memory. Item is a pointer to the list's own kind, as *corev1.Pod is for a PodList.
func EachItem[Item, List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), visit func(Item),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageBufferSize = 1
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(Item))
		return nil
	})
}
