// Package surge starts a pod's replacement before the pod goes, and changes no spec to do so.
//
// A ReplicaSet selects on the label pod-template-hash, and a Service almost never does. A pod that loses
// that label goes on serving, and its ReplicaSet makes another.
package surge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

const (
	annotation    = "belay/surge"
	recordVersion = 1
)

// record is in a released pod's annotation, and is all that a later run needs to finish or undo the surge.
// docs/formats.md describes it.
type record struct {
	Version    int                   `json:"version"`
	Hash       string                `json:"hash"`
	ReplicaSet metav1.OwnerReference `json:"replicaSet"`
	// Ready is the number of Ready pods that the Deployment had, this one among them.
	Ready int `json:"ready"`
}

func recordOf(pod *corev1.Pod) (record, error) {
	var r record
	if json.Unmarshal([]byte(pod.Annotations[annotation]), &r) != nil || r.Version != recordVersion {
		return r, fmt.Errorf("the annotation %s of %s is damaged, or is a newer release's", annotation, drain.Name(pod))
	}
	return r, nil
}

// patch is a merge patch, in which nil removes a key. With the version, it fails if the pod has changed.
type patch struct {
	UID             types.UID               `json:"uid"`
	ResourceVersion string                  `json:"resourceVersion"`
	Labels          map[string]*string      `json:"labels"`
	Annotations     map[string]*string      `json:"annotations"`
	Owners          []metav1.OwnerReference `json:"ownerReferences"`
}

// errGone says that the pod is no longer there to be changed.
var errGone = errors.New("the pod has gone")

// change reads the pod afresh for each try, since its kubelet writes to it too.
func change(
	ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, options metav1.PatchOptions,
	edit func(now *corev1.Pod) (patch, error),
) error {
	pods := client.CoreV1().Pods(pod.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && (now.UID != pod.UID || now.DeletionTimestamp != nil) {
			return errGone
		}
		if err != nil {
			return err
		}
		metadata, err := edit(now)
		if err != nil {
			return err
		}
		metadata.UID = now.UID
		metadata.ResourceVersion = now.ResourceVersion
		body, err := json.Marshal(map[string]patch{"metadata": metadata})
		if err != nil {
			return err
		}
		_, err = pods.Patch(ctx, pod.Name, types.MergePatchType, body, options)
		return err
	})
}

// Release takes a pod out of its ReplicaSet, unless it has gone. ready is the number of its Deployment's Ready pods.
func Release(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, ready int) error {
	ref := workload.Of(pod)
	deployment, err := client.AppsV1().Deployments(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err == nil {
		err = release(ctx, client, pod, deployment, ready, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("cannot surge %s: %w", drain.Name(pod), err)
	}
	return nil
}

func release(
	ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, deployment *appsv1.Deployment, ready int,
	options metav1.PatchOptions,
) error {
	err := change(ctx, client, pod, options, func(now *corev1.Pod) (patch, error) {
		replicaSet := metav1.GetControllerOf(now)
		if replicaSet == nil {
			return patch{}, errors.New("it has left its ReplicaSet already")
		}
		content, err := json.Marshal(record{recordVersion, now.Labels[workload.HashLabel], *replicaSet, ready})
		// With an owner, the pod goes if the Deployment does, and no GitOps controller prunes it.
		owner := metav1.OwnerReference{
			APIVersion: "apps/v1", Kind: drain.Deployment, Name: deployment.Name, UID: deployment.UID,
		}
		return patch{
			Labels:      map[string]*string{workload.HashLabel: nil, drain.SurgedLabel: new("true")},
			Annotations: map[string]*string{annotation: new(string(content))},
			Owners:      append(ownersBut(now, drain.ReplicaSet), owner),
		}, err
	})
	if errors.Is(err, errGone) {
		return nil
	}
	return err
}

func ownersBut(pod *corev1.Pod, kind string) []metav1.OwnerReference {
	isOfKind := func(owner metav1.OwnerReference) bool { return owner.Kind == kind }
	return slices.DeleteFunc(slices.Clone(pod.OwnerReferences), isOfKind)
}

// Undo gives a released pod back to its ReplicaSet, which then drops the pod that is least Ready.
// It says whether there was anything to undo.
func Undo(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (undone bool, err error) {
	err = change(ctx, client, pod, metav1.PatchOptions{}, func(now *corev1.Pod) (patch, error) {
		if !drain.IsSurged(now) {
			return patch{}, errGone
		}
		r, err := recordOf(now)
		if err != nil {
			return patch{}, err
		}
		set, err := client.AppsV1().ReplicaSets(now.Namespace).Get(ctx, r.ReplicaSet.Name, metav1.GetOptions{})
		// Such a ReplicaSet would delete the pod at once, and it may be the only one that serves.
		if apierrors.IsNotFound(err) || err == nil && (set.UID != r.ReplicaSet.UID || *set.Spec.Replicas == 0) {
			return patch{}, errors.New("a rollout has replaced its ReplicaSet")
		}
		return patch{
			Labels:      map[string]*string{workload.HashLabel: &r.Hash, drain.SurgedLabel: nil},
			Annotations: map[string]*string{annotation: nil},
			Owners:      append(ownersBut(now, drain.Deployment), r.ReplicaSet),
		}, err
	})
	if errors.Is(err, errGone) {
		return false, nil
	}
	return err == nil, err
}
