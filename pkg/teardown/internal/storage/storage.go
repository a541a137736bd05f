// Package storage reads where Longhorn and Rook keep their volumes' data, which no PersistentVolume shows.
package storage

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/internal/credplugin"
	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
)

// Facts are zero for a cluster that has neither.
type Facts struct {
	Replicas []Replica
	// OSDs are those that cannot move.
	OSDs []OSD
	// ReplicasUnknown says that Longhorn is installed, and that the user may not list its replicas.
	ReplicasUnknown bool
	// OSDsUnknown says that Rook runs, and that only the OSDs that have a pod could be found.
	OSDsUnknown bool
}

// Replica is a copy of a Longhorn volume that holds data, or has held some.
type Replica struct {
	Volume, Node string
	Failed       bool
}

// OSD is one of Ceph's disks.
type OSD struct {
	// Name is its Deployment's NAMESPACE/NAME.
	Name, ID string
	// Node is set where its pod has one. Otherwise NodeSelector chooses that.
	Node         string
	NodeSelector map[string]string
}

// Read gives no error for what the user may not read.
func Read(ctx context.Context, config *rest.Config, client kubernetes.Interface) (Facts, error) {
	var facts Facts
	if err := facts.readReplicas(ctx, config, client); err != nil {
		return facts, err
	}
	return facts, facts.readOSDs(ctx, client)
}

func (f *Facts) readReplicas(ctx context.Context, config *rest.Config, client kubernetes.Interface) error {
	web, err := credplugin.HTTPClient(config)
	if err != nil {
		return err
	}
	objects, err := dynamic.NewForConfigAndClient(config, web)
	if err != nil {
		return err
	}
	longhorn := schema.GroupVersion{Group: "longhorn.io", Version: "v1beta2"}
	list := objects.Resource(longhorn.WithResource("replicas")).List
	err = kubeapi.EachItem(ctx, list, func(replica *unstructured.Unstructured) {
		field := func(name string) string {
			value, _, _ := unstructured.NestedString(replica.Object, "spec", name)
			return value
		}
		if field("healthyAt") != "" || field("failedAt") != "" {
			f.Replicas = append(f.Replicas, Replica{field("volumeName"), field("nodeID"), field("failedAt") != ""})
		}
	})
	if apierrors.IsForbidden(err) {
		// A kind that does not exist is forbidden too, but anyone may ask which groups there are.
		err = client.Discovery().RESTClient().Get().AbsPath("/apis", longhorn.String()).Do(ctx).Error()
		f.ReplicasUnknown = err == nil
	}
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func (f *Facts) readOSDs(ctx context.Context, client kubernetes.Interface) error {
	options := metav1.ListOptions{LabelSelector: "app=" + drain.OSDApp}
	deployments, err := client.AppsV1().Deployments("").List(ctx, options)
	if err == nil {
		f.addDeployments(deployments.Items)
	}
	if !apierrors.IsForbidden(err) {
		return err
	}
	pods, err := client.CoreV1().Pods("").List(ctx, options)
	if err == nil {
		f.addPods(pods.Items)
	}
	if apierrors.IsForbidden(err) {
		return nil // the preflight refuses such a user anyway
	}
	return err
}

func (f *Facts) addDeployments(deployments []appsv1.Deployment) {
	for _, deployment := range drain.Pointers(deployments) {
		f.addOSD(deployment, deployment.Spec.Template.Spec)
	}
}

func (f *Facts) addPods(pods []corev1.Pod) {
	for _, pod := range drain.Pointers(pods) {
		f.OSDsUnknown = true
		f.addOSD(pod, pod.Spec)
	}
}

func (f *Facts) addOSD(object metav1.Object, spec corev1.PodSpec) {
	if !drain.IsFixedOSD(object) {
		return
	}
	id := object.GetLabels()["ceph-osd-id"]
	name := object.GetNamespace() + "/" + drain.OSDApp + "-" + id
	f.OSDs = append(f.OSDs, OSD{Name: name, ID: id, Node: spec.NodeName, NodeSelector: spec.NodeSelector})
}
