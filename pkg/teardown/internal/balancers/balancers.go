// Package balancers deletes a cluster's LoadBalancer Services while their controllers still run.
// What they hold outside the cluster would otherwise stay, and block a later destroy.
package balancers

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
)

const (
	// cleanupFinalizer outlasts a change of type, until the balancer is gone.
	cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	// rounds bounds the race with an operator that makes its Service again.
	rounds = 3
	pause  = 200 * time.Millisecond
)

// List gives the Services that hold a load balancer, or may.
func List(ctx context.Context, client kubernetes.Interface) ([]*corev1.Service, error) {
	var found []*corev1.Service
	err := kubeapi.EachItem(ctx, client.CoreV1().Services("").List, func(service *corev1.Service) {
		isBalanced := service.Spec.Type == corev1.ServiceTypeLoadBalancer
		if isBalanced || slices.Contains(service.Finalizers, cleanupFinalizer) {
			found = append(found, service.DeepCopy())
		}
	})
	return found, err
}

// StuckError is a Service that would not go. It has no Finalizer if it keeps coming back.
type StuckError struct {
	Service, Finalizer string
	Err                error
}

func (e *StuckError) Error() string {
	if e.Finalizer == "" {
		return fmt.Sprintf("the Service %s is made again each time it is deleted", e.Service)
	}
	return fmt.Sprintf("%v, and the Service %s still has the finalizer %s", e.Err, e.Service, e.Finalizer)
}

func (e *StuckError) Unwrap() error { return e.Err }

// Release deletes them, and waits until the context ends for their finalizers, which it never
// removes. It gives the names of those that have gone. admit may stop it between a listing and the deletions.
func Release(
	ctx context.Context, client kubernetes.Interface, admit func(context.Context) error, report func(waitingFor string),
) ([]string, error) {
	released := []string{}
	for round := 0; ; round++ {
		services, err := List(ctx, client)
		if err != nil || len(services) == 0 {
			return released, err
		}
		if err := admit(ctx); err != nil {
			return released, err
		}
		if round == rounds {
			return released, &StuckError{Service: drain.Name(services[0])}
		}
		for _, service := range services {
			options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(service.UID))}
			err := client.CoreV1().Services(service.Namespace).Delete(ctx, service.Name, options)
			if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
				return released, fmt.Errorf("cannot delete the Service %s: %w", drain.Name(service), err)
			}
		}
		for _, service := range services {
			if err := awaitGone(ctx, client, service, report); err != nil {
				return released, err
			}
			if !slices.Contains(released, drain.Name(service)) {
				released = append(released, drain.Name(service))
			}
		}
	}
}

func awaitGone(ctx context.Context, client kubernetes.Interface, service *corev1.Service, report func(string)) error {
	for finalizer := ""; ; {
		now, err := client.CoreV1().Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && now.UID != service.UID:
			return nil
		case err == nil && len(now.Finalizers) > 0 && now.Finalizers[0] != finalizer:
			finalizer = now.Finalizers[0]
			report(fmt.Sprintf("the finalizer %s of the Service %s", finalizer, drain.Name(service)))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			if finalizer == "" {
				return fmt.Errorf("%w while waiting for the Service %s", context.Cause(ctx), drain.Name(service))
			}
			return &StuckError{drain.Name(service), finalizer, context.Cause(ctx)}
		}
	}
}
