package teardown

import (
	"bytes"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

func TestWarningsOfAResumedRunSayThatANodeIsStillOut(t *testing.T) {
	outage := []teardown.Warning{{Message: "shop will have no Ready pod"}}
	oneIsOut := []teardown.NodePlan{{Name: "node1", Away: true}, {Name: "node2"}}
	for _, c := range []struct {
		plan teardown.Plan
		says bool
	}{
		{teardown.Plan{Nodes: oneIsOut, Warnings: outage}, true},
		{teardown.Plan{Nodes: oneIsOut}, false},
		{teardown.Plan{Nodes: oneIsOut[1:], Warnings: outage}, false},
	} {
		var output bytes.Buffer
		printWarnings(console.Capturing(&output).Out, &c.plan)
		if strings.Contains(output.String(), "first waits for node1 to come back") != c.says {
			t.Errorf("for %+v it prints %q", c.plan, &output)
		}
	}
}
