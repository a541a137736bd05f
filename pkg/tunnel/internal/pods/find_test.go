package pods

import (
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestConnectionGoesToTheOldestPodThatIsReadyAndStaying(t *testing.T) {
	pod := func(name string, created int64, ready core.ConditionStatus, deleted *meta.Time) core.Pod {
		return core.Pod{
			ObjectMeta: meta.ObjectMeta{
				Name: name, CreationTimestamp: meta.Unix(created, 0), DeletionTimestamp: deleted,
			},
			Status: core.PodStatus{Conditions: []core.PodCondition{{Type: core.PodReady, Status: ready}}},
		}
	}
	unusable := []core.Pod{
		pod("leaving", 1, core.ConditionTrue, &meta.Time{Time: time.Unix(9, 0)}),
		pod("unready", 2, core.ConditionFalse, nil),
	}
	ready := []core.Pod{pod("newer", 4, core.ConditionTrue, nil), pod("older", 3, core.ConditionTrue, nil)}
	if got := choose(append(ready, unusable...)); got.Name != "older" {
		t.Errorf("chose %s", got.Name)
	}
	if got := choose(unusable); got != nil {
		t.Errorf("chose %s", got.Name)
	}
}
