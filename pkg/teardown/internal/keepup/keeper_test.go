package keepup

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// podList is an API that has pods, and nothing else.
type podList struct{ pods []corev1.Pod }

func (l *podList) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	if path.Base(request.URL.Path) != "pods" {
		http.NotFound(answer, request)
		return answer.Result(), nil
	}
	answer.Header().Set("Content-Type", "application/json")
	err := json.NewEncoder(answer).Encode(corev1.PodList{Items: l.pods})
	return answer.Result(), err
}

func (l *podList) client() kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(&rest.Config{Transport: l})
}

// operatorsPod is Ready. Its controller's kind has the name of one of Kubernetes's.
func operatorsPod(name string) corev1.Pod {
	owner := metav1.OwnerReference{APIVersion: "apps.kruise.io/v1beta1", Kind: "StatefulSet", Name: "db", Controller: new(true)}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name), OwnerReferences: []metav1.OwnerReference{owner}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}}},
	}
}

func TestControllerThatCannotBeReadGetsItsTimeAfterThePodHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, last := operatorsPod("db-0"), operatorsPod("db-1")
		api := &podList{[]corev1.Pod{first, last}}
		keeper := New(api.client(), Plan{}, NewTally())
		expect := func(when string, pod *corev1.Pod, wantsWait bool) {
			t.Helper()
			if waitingFor, err := keeper.Ask(t.Context(), pod, true); err != nil || (waitingFor != "") != wantsWait {
				t.Fatalf("%s, %s waits for %q: %v", when, pod.Name, waitingFor, err)
			}
		}
		expect("at first", &first, false)
		expect("before the first eviction is accepted", &last, true)
		keeper.Tell(&first, true)
		time.Sleep(3 * operatorLag)
		expect("while the first shuts down", &last, true)
		api.pods = slices.Delete(api.pods, 0, 1)
		time.Sleep(operatorLag / 2)
		expect("just after the first has gone", &last, true)
		time.Sleep(operatorLag)
		expect("once no replacement has come", &last, false)
	})
}

func TestPendingPodIsWaitedForOnceANodeCouldTakeIt(t *testing.T) {
	pending := operatorsPod("db-0")
	pending.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: "False", Reason: corev1.PodReasonUnschedulable},
	}}
	api := &podList{[]corev1.Pod{pending}}
	for _, c := range []struct {
		room            Room
		tied, wantsWait bool
	}{
		{NoRoom, false, false}, {AnotherNode, false, true}, {AnotherNode, true, false}, {SameNode, true, true},
	} {
		before := []workload.Strength{{Ref: workload.Of(&pending), Ready: 1, Homeless: true, Tied: c.tied}}
		if waitingFor, err := Unrecovered(t.Context(), api.client(), before, nil, c.room); err != nil || (waitingFor != "") != c.wantsWait {
			t.Errorf("%+v waits for %q: %v", c, waitingFor, err)
		}
	}
}
