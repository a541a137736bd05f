//go:build loopback

package loopback

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/story"
)

func TestEachPluginInstallsAloneWithKrewAndAgain(t *testing.T) {
	onlyInFullRun(t)
	forEachPlugin(t, func(t *testing.T, u *user, p plugin) {
		root := u.path("krew root")
		for range 2 {
			expect.OK(t, programs.KrewInstall(t.Context(), root, "PLUGINS="+p.name), "installed kubectl "+p.name)
		}
		installed, err := filepath.Glob(root + "/*/*")
		expect.NoError(t, err)
		expect.Equal(t, installed, []string{root + "/bin/" + p.program(), root + "/receipts/" + p.name + ".yaml", root + "/store/" + p.name})
		u = u.onlyWith(root + "/bin")
		expect.OK(t, p.run(u, "--via", "bastion"))
		expect.Lacks(t, expect.OK(t, u.kubectl(p.name, "--help"), "kubectl "+p.name), "kubectl-")
	})
}

func TestKrewInstallOutlivesItsClone(t *testing.T) {
	onlyInFullRun(t)
	source, root := newCheckout(t), t.TempDir()
	clone := source.clone()
	clone.sh(`KREW_ROOT=$1 make krew-install`, root)
	commit := clone.commit()
	expect.NoError(t, os.RemoveAll(clone.Dir))
	expect.NoError(t, os.RemoveAll(source.Dir))

	eachPlugin(t, "installed", func(u *user, p plugin) {
		u = u.onlyWith(root + "/bin")
		p.expectVersion(u, "v0.0.0-dev (commit "+commit+")")
		p.expectInstalledNotices(u, root)
		p.doMainJob(u)
	})
}

// This is what `make demo` falls back to. It writes and runs programs, so it is not parallel: see home.LinkTools.
func TestStoryWithoutAKubelet(t *testing.T) {
	onlyInFullRun(t)
	stage, err := story.OnLoopback(t.Context(), t.TempDir(), story.Progress{Out: t.Output()})
	t.Cleanup(stage.Close)
	expect.NoError(t, err)
	leftOut, err := stage.Tell(t.Context(), t.Output())
	expect.NoError(t, err)
	expect.Contains(t, strings.Join(leftOut, "\n"), "exec debug", "lab join node1")
}
