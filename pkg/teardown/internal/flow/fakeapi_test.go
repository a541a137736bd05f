package flow_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
)

const clusterUID = "0c6e8f0e-7a53-4d0c-8a49-5f3d9a7c1b20"

func readyNode(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name)}, Status: corev1.NodeStatus{
		NodeInfo:    corev1.NodeSystemInfo{MachineID: "id-" + name, BootID: "boot"},
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")},
	}}
}

func managedPod(name, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: types.UID("uid-" + name),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}}},
	}
}

func hookedPod(name, node string) *corev1.Pod {
	p := managedPod(name, node)
	p.Spec.Containers = []corev1.Container{{Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{}}}}
	return p
}

// fakeAPI answers from lists. Its watches end at once, so a client lists again.
type fakeAPI struct {
	*world
	nodes    []*corev1.Node
	pods     []*corev1.Pod
	services []*corev1.Service
	secrets  []*corev1.Secret
	// stuck pods take their deletion, and stay.
	stuck bool
	// forbidsSecrets is for a user whose role has no right to them.
	forbidsSecrets bool
}

func (a *fakeAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	changes := request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "accessreviews")
	if !a.machines["cp1"].runsControlPlane() {
		return nil, errInjected
	}
	if a.forbidsSecrets && strings.Contains(request.URL.Path, "/secrets/") {
		return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
	}
	var answer runtime.Object
	err := a.call(request.Method+" "+request.URL.Path, changes, func() { answer = a.answer(request) })
	if err != nil {
		return nil, err
	}
	status := http.StatusOK
	if answer == nil {
		status = http.StatusNotFound
	}
	body, err := json.Marshal(answer)
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(bytes.NewReader(body))}, err
}

// answer gives nil for an object that does not exist.
func (a *fakeAPI) answer(request *http.Request) runtime.Object {
	steps := strings.Split(strings.TrimSuffix(request.URL.Path, "/eviction"), "/")
	kind, name := steps[len(steps)-2], steps[len(steps)-1]
	removes := request.Method == http.MethodDelete || request.Method == http.MethodPost
	for _, n := range a.nodes {
		if m := a.machines[n.Name]; m.reboots > 0 && !m.isDown && time.Now().After(m.noticedAt) {
			n.Status.NodeInfo.BootID = m.files["/proc/sys/kernel/random/boot_id"]
		}
	}
	switch {
	case name == "selfsubjectaccessreviews":
		return &authorizationv1.SelfSubjectAccessReview{Status: authorizationv1.SubjectAccessReviewStatus{Allowed: true}}
	case name == "kube-system":
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: clusterUID}}
	case name == "kube-root-ca.crt":
		return &corev1.ConfigMap{Data: map[string]string{"ca.crt": a.ca}}
	case name == "kubernetes":
		return &discoveryv1.EndpointSlice{}
	case name == "persistentvolumes":
		return &corev1.PersistentVolumeList{}
	case name == "persistentvolumeclaims":
		return &corev1.PersistentVolumeClaimList{}
	case name == "volumeattachments":
		return &storagev1.VolumeAttachmentList{}
	case name == "deployments":
		return &appsv1.DeploymentList{}
	case name == "poddisruptionbudgets":
		return &policyv1.PodDisruptionBudgetList{}
	case name == "nodes":
		return &corev1.NodeList{Items: values(a.nodes)}
	case name == "services":
		return &corev1.ServiceList{Items: values(a.services)}
	case name == "pods":
		node := strings.TrimPrefix(request.URL.Query().Get("fieldSelector"), "spec.nodeName=")
		elsewhere := func(p corev1.Pod) bool { return node != "" && p.Spec.NodeName != node }
		return &corev1.PodList{Items: slices.DeleteFunc(values(a.pods), elsewhere)}
	case kind == "nodes" && request.Method == http.MethodPatch && a.node(name) != nil:
		// For the fields that a teardown sets, a merge patch is a partial Node.
		if err := json.NewDecoder(request.Body).Decode(a.node(name)); err != nil {
			a.t.Error(err)
		}
		return a.node(name)
	case kind == "nodes":
		return take(&a.nodes, name, removes)
	case kind == "pods":
		return take(&a.pods, name, removes && !a.stuck)
	case kind == "secrets":
		return take(&a.secrets, name, removes)
	case kind == "services":
		return take(&a.services, name, removes)
	}
	return nil
}

func (a *fakeAPI) node(name string) *corev1.Node {
	found, _ := take(&a.nodes, name, false).(*corev1.Node)
	return found
}

// hasPodOn passes over the pods that a drain leaves.
func (a *fakeAPI) hasPodOn(node string) bool {
	return slices.ContainsFunc(a.pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == node && !drain.Stays(p) })
}

func values[T any](pointers []*T) []T {
	var all []T
	for _, pointer := range pointers {
		all = append(all, *pointer)
	}
	return all
}

func take[T interface {
	runtime.Object
	metav1.Object
}](objects *[]T, name string, removes bool) runtime.Object {
	for i, object := range *objects {
		if object.GetName() != name {
			continue
		}
		if removes {
			*objects = slices.Delete(*objects, i, i+1)
		}
		return object
	}
	return nil
}
