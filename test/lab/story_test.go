//go:build lab

package lab_test

import (
	"context"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/story"
)

func TestStoryWithThePluginsThatKrewInstalled(t *testing.T) {
	onlyInFull(t, "it packages the plugins")
	withWorkers(t)
	stage, err := story.OnLab(t.Context(), lab, story.Progress{Out: t.Output()})
	t.Cleanup(stage.Close)
	expect.NoError(t, err)
	defer lab.Workstation.Run(context.WithoutCancel(t.Context()), "kubectl", "bastion", "unset")
	expect.OK(t, lab.Workstation.Script(t.Context(), "command -v kubectl-teardown"), ".krew/bin/")
	stage.AfterLine = func(command string) {
		if strings.Contains(command, "--force") {
			expectClean(t, "node1")
		}
	}
	leftOut, err := stage.Tell(t.Context(), t.Output())
	expect.NoError(t, err)
	expect.Equal(t, len(leftOut), 0)
}
