package drain

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestOneLineNamesEveryPodThatIsWaitedForAndWhy(t *testing.T) {
	w := newWaits(func(string, bool) {})
	defer w.notice.Close()
	var pods []*corev1.Pod
	for _, name := range []string{"db-0", "db-1", "web-a", "web-b", "slow"} {
		pod := &corev1.Pod{}
		pod.Namespace, pod.Name = "shop", name
		pods = append(pods, pod)
	}
	for _, pod := range pods[:2] {
		w.setObstacle(pod, "the budget to allow evicting "+Name(pod)+" (it needs 2)")
	}
	for i, grace := range []int64{30, 30, 600} {
		pods[2+i].DeletionGracePeriodSeconds = &grace
	}
	w.setRemaining(pods)
	const want = "the budget to allow evicting shop/db-0, shop/db-1 (it needs 2); " +
		"for shop/web-a, shop/web-b to stop (with a grace period of 30 s); " +
		"for shop/slow to stop (with a grace period of 600 s)"
	if got := w.describe(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
