package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// ReplacedError means that the Node which the run was for has gone, and another has its name.
type ReplacedError struct{ Name string }

func (e *ReplacedError) Error() string {
	return "another Node has taken the name " + e.Name + ", and was left alone"
}

// Refresh reads a Node again. It gives a *ReplacedError for another of the same name.
func (a API) Refresh(ctx context.Context, node *corev1.Node) (*corev1.Node, error) {
	now, err := a.Client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if now.UID != node.UID {
		return nil, &ReplacedError{node.Name}
	}
	return now, nil
}

// CheckNotReplaced passes where the Node is gone, or the user may not read it. Only a whole cluster's teardown
// goes on without that permission, and it has a claim on the machine.
func (a API) CheckNotReplaced(ctx context.Context, node *corev1.Node) error {
	_, err := a.Refresh(ctx, node)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// Cordon names the UID, so that it fails on another Node of the same name.
func (a API) Cordon(ctx context.Context, node *corev1.Node) error {
	return a.setUnschedulable(ctx, node.Name, string(node.UID), true)
}

// Uncordon does so too.
func (a API) Uncordon(ctx context.Context, name, uid string) error {
	return a.setUnschedulable(ctx, name, uid, false)
}

func (a API) setUnschedulable(ctx context.Context, name, uid string, value bool) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"unschedulable":%t}}`, uid, value)
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err := a.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, options)
	return err
}

// fieldManager is the name under which the API server records a cordon of Belay's.
const fieldManager = "kubectl-teardown"

// IsCordonedByAnother goes by the API server's record of who has set the field.
func IsCordonedByAnother(node *corev1.Node) bool {
	return slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		ownsIt := entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:unschedulable"`)
		return node.Spec.Unschedulable && ownsIt && entry.Manager != fieldManager
	})
}

// EditMarks saves what edit does to a Node's labels and taints. The taints are one list, which the
// cluster's controllers edit too, so the patch names the version that it was made from.
func (a API) EditMarks(ctx context.Context, node *corev1.Node, edit func(*corev1.Node) (changed bool)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		now, err := a.Refresh(ctx, node)
		if err != nil || !edit(now) {
			return err
		}
		var patch struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     corev1.NodeSpec   `json:"spec"`
		}
		patch.Metadata = metav1.ObjectMeta{UID: now.UID, ResourceVersion: now.ResourceVersion, Labels: now.Labels}
		patch.Spec.Taints = now.Spec.Taints
		body, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		_, err = a.Client.CoreV1().Nodes().Patch(ctx, now.Name, types.MergePatchType, body, metav1.PatchOptions{})
		return err
	})
}

// DeleteNode takes one that is gone as deleted, and gives a *ReplacedError for another of the same name.
func (a API) DeleteNode(ctx context.Context, node *corev1.Node) error {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(node.UID))}
	err := a.Client.CoreV1().Nodes().Delete(ctx, node.Name, options)
	switch {
	case apierrors.IsConflict(err):
		return &ReplacedError{node.Name}
	case apierrors.IsNotFound(err):
		return nil
	}
	return err
}
