package node

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// deletePassword lets another machine join under the node's name. A server does that too once the Node is gone,
// but in its own time. This comes before the Node goes, so that a rerun still gets here.
func (f *Flow) deletePassword(ctx context.Context, job *wipe.Job) error {
	if err := job.CheckClaim(ctx); err != nil {
		return err
	}
	if err := f.api.CheckNotReplaced(ctx, job.Node.Object); err != nil {
		return err
	}
	name := job.Node.PasswordSecret()
	err := f.api.Client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{})
	switch {
	case apierrors.IsForbidden(err):
		job.Note("You may not delete the Secret kube-system/" + name + ". Until it has gone, " +
			"only a machine that has the old /etc/rancher/node/password can join under this name.")
	case !apierrors.IsNotFound(err):
		return err
	}
	return nil
}
