package teardown

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/pkg/teardown"
)

func TestLiveLinesShowNoStepThatHasEnded(t *testing.T) {
	const waiting = "cordoned, and waiting for its turn"
	p := &progress{retiresNothing: true}
	for _, c := range []struct {
		event teardown.Event
		want  string
	}{
		{teardown.Event{Node: "a", Step: teardown.StepCordon}, "a: cordoning"},
		{teardown.Event{Node: "b", Step: teardown.StepCordon}, "a: " + waiting + "|b: cordoning"},
		{teardown.Event{Node: "a", Step: teardown.StepEvict}, "a: evicting pods|b: " + waiting},
		{teardown.Event{Node: "b", Step: teardown.StepEvict}, "a: evicting pods|b: evicting pods"},
		{teardown.Event{Step: teardown.StepRecord}, "a: " + waiting + "|b: " + waiting + "|cluster: recording the teardown"},
		{teardown.Event{Node: "a", Ended: teardown.StateDone}, "a: done|b: " + waiting + "|cluster: recording the teardown"},
		{teardown.Event{Node: "b", Ended: teardown.StateDone}, "a: done|b: done|cluster: recording the teardown"},
		{teardown.Event{Step: teardown.StepRetire}, "a: done|b: done|cluster: checking that its API no longer answers"},
	} {
		if got := strings.Join(p.update(c.event), "|"); got != c.want {
			t.Fatalf("after %+v:\n got %q\nwant %q", c.event, got, c.want)
		}
	}
}
