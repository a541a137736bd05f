package drain

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/await"
)

// evict asks until the API server has accepted the pod's eviction.
func (d *Drain) evict(ctx context.Context, pod *corev1.Pod, waits *waits) error {
	var backoff await.Backoff
	hasFailed := false
	for {
		waitingFor, err := d.tryEviction(ctx, pod)
		switch {
		// Two budgets give this error, and one of them may have gone before they were listed.
		case apierrors.IsInternalError(err) && !hasFailed:
			hasFailed = true
		case err != nil:
			return err
		default:
			hasFailed = false
			waits.setObstacle(pod, waitingFor)
			if waitingFor == "" {
				return nil
			}
		}
		if err := backoff.Sleep(ctx); err != nil {
			return err
		}
	}
}

// tryEviction gives "" once the pod is on its way out.
func (d *Drain) tryEviction(ctx context.Context, pod *corev1.Pod) (waitingFor string, err error) {
	if d.Gate == nil {
		return d.askServer(ctx, pod)
	}
	waitingFor, err = d.Gate.Ask(ctx, pod, d.Confirms)
	if waitingFor != "" || err != nil {
		return waitingFor, err
	}
	waitingFor, err = d.askServer(ctx, pod)
	d.Gate.Tell(pod, waitingFor == "" && err == nil)
	return waitingFor, err
}

func (d *Drain) askServer(ctx context.Context, pod *corev1.Pod) (waitingFor string, err error) {
	d.requests <- struct{}{}
	defer func() { <-d.requests }()
	err = d.request(ctx, pod)
	if err == nil || apierrors.IsNotFound(err) || d.wasReplaced(ctx, pod, err) {
		return "", nil
	}
	isRefusal := apierrors.IsTooManyRequests(err)
	if isRefusal || apierrors.IsInternalError(err) {
		budgets := d.budgetsOf(ctx, pod)
		if len(budgets) > 1 || isRefusal && len(budgets) == 1 {
			return BudgetWait(pod, budgets, refusal(err)), ctx.Err()
		}
	}
	if isRefusal || apierrors.IsConflict(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return fmt.Sprintf("the API server to allow evicting %s (%s)", Name(pod), refusal(err)), ctx.Err()
	}
	return "", fmt.Errorf("cannot evict %s: %w", Name(pod), err)
}

func (d *Drain) request(ctx context.Context, pod *corev1.Pod) error {
	options := &metav1.DeleteOptions{
		GracePeriodSeconds: d.GracePeriod, Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	}
	if d.Delete {
		return d.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
	}
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options,
	}
	// client-go's own retry would wait 10 seconds each time, and say nothing of the budget.
	return d.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
}

// wasReplaced tells a failed UID precondition from a clash over a budget's status: both are conflicts.
func (d *Drain) wasReplaced(ctx context.Context, pod *corev1.Pod, err error) bool {
	if !apierrors.IsConflict(err) && !apierrors.IsTooManyRequests(err) {
		return false
	}
	now, err := d.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	return apierrors.IsNotFound(err) || err == nil && now.UID != pod.UID
}

// budgetsOf gives none where they cannot be listed.
func (d *Drain) budgetsOf(ctx context.Context, pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	list, err := d.Client.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return BudgetsOf(pod, Pointers(list.Items))
}

// refusal prefers the cause, which says what the budget needs.
func refusal(err error) string {
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	if isStatus && status.ErrStatus.Details != nil && len(status.ErrStatus.Details.Causes) > 0 {
		return status.ErrStatus.Details.Causes[0].Message
	}
	return err.Error()
}
