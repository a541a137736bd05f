// Package pods connects to a port of a pod through the API server, as `kubectl port-forward` does,
// but chooses the pod afresh for each connection.
package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Kind is what a target names.
type Kind string

// The kinds.
const (
	Pod         Kind = "pod"
	Service     Kind = "svc"
	Deployment  Kind = "deploy"
	StatefulSet Kind = "sts"
	Selector    Kind = "selector"
)

// Target is a port of whichever pod an object stands for.
type Target struct {
	Kind      Kind
	Namespace string
	// Name holds the labels of a Selector.
	Name string
	Port intstr.IntOrString
}

// ErrNoPod is a state that may pass, as it does while a pod is replaced.
var ErrNoPod = errors.New("no pod is Ready")

type endpoint struct {
	pod  string
	port int32
}

func (c *Client) find(ctx context.Context, target Target) (endpoint, error) {
	if target.Kind == Pod {
		pod, err := c.core.Pods(target.Namespace).Get(ctx, target.Name, meta.GetOptions{})
		if err != nil {
			return endpoint{}, err
		}
		// A pod that is asked for by name need not be Ready: that may be why it is wanted.
		if pod.Status.Phase != core.PodRunning {
			return endpoint{}, fmt.Errorf("%w: %s is %s", ErrNoPod, pod.Name, pod.Status.Phase)
		}
		return endpointOf(pod, target.Port)
	}
	selector, port, err := c.selection(ctx, target)
	if err != nil {
		return endpoint{}, err
	}
	list, err := c.core.Pods(target.Namespace).List(ctx, meta.ListOptions{LabelSelector: selector})
	if err != nil {
		return endpoint{}, err
	}
	pod := choose(list.Items)
	if pod == nil {
		return endpoint{}, fmt.Errorf("%w among the %d with %s in namespace %s",
			ErrNoPod, len(list.Items), selector, target.Namespace)
	}
	return endpointOf(pod, port)
}

// choose takes the oldest Ready pod, so that connections keep to one for as long as it lasts.
func choose(pods []core.Pod) *core.Pod {
	ready := slices.DeleteFunc(slices.Clone(pods), func(pod core.Pod) bool { return !isReady(&pod) })
	if len(ready) == 0 {
		return nil
	}
	return new(slices.MinFunc(ready, func(a, b core.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}))
}

// selection gives the labels of the target's pods, and the port as they know it.
func (c *Client) selection(ctx context.Context, target Target) (string, intstr.IntOrString, error) {
	var selector *meta.LabelSelector
	switch target.Kind {
	case Service:
		service, err := c.core.Services(target.Namespace).Get(ctx, target.Name, meta.GetOptions{})
		if err != nil {
			return "", target.Port, err
		}
		return serviceSelection(service, target.Port)
	case Deployment:
		deployment, err := c.apps.Deployments(target.Namespace).Get(ctx, target.Name, meta.GetOptions{})
		if err != nil {
			return "", target.Port, err
		}
		selector = deployment.Spec.Selector
	case StatefulSet:
		set, err := c.apps.StatefulSets(target.Namespace).Get(ctx, target.Name, meta.GetOptions{})
		if err != nil {
			return "", target.Port, err
		}
		selector = set.Spec.Selector
	default:
		return target.Name, target.Port, nil
	}
	parsed, err := meta.LabelSelectorAsSelector(selector)
	if err != nil {
		return "", target.Port, err
	}
	return parsed.String(), target.Port, nil
}

func serviceSelection(service *core.Service, wanted intstr.IntOrString) (string, intstr.IntOrString, error) {
	if len(service.Spec.Selector) == 0 {
		return "", wanted, fmt.Errorf("the Service %s has no selector, and so no pods", service.Name)
	}
	for _, port := range service.Spec.Ports {
		isWanted := wanted == intstr.FromString(port.Name) || wanted == intstr.FromInt32(port.Port)
		if port.Protocol == core.ProtocolTCP && isWanted {
			return labels.Set(service.Spec.Selector).String(), port.TargetPort, nil
		}
	}
	return "", wanted, fmt.Errorf("the Service %s has no TCP port %s", service.Name, wanted.String())
}

func isReady(pod *core.Pod) bool {
	saysReady := func(condition core.PodCondition) bool {
		return condition.Type == core.PodReady && condition.Status == core.ConditionTrue
	}
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, saysReady)
}

func endpointOf(pod *core.Pod, wanted intstr.IntOrString) (endpoint, error) {
	if wanted.Type == intstr.Int {
		return endpoint{pod.Name, wanted.IntVal}, nil
	}
	// A sidecar is among the init containers.
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, port := range container.Ports {
			if port.Name == wanted.StrVal && port.Protocol == core.ProtocolTCP {
				return endpoint{pod.Name, port.ContainerPort}, nil
			}
		}
	}
	return endpoint{}, fmt.Errorf("the pod %s has no TCP port named %s", pod.Name, wanted.StrVal)
}
