//go:build loopback

package loopback

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

func TestPruneTakesOnlyWhatItsFlagsCover(t *testing.T) {
	u := newUser(t)
	old := pki.NewCA("kubernetes")
	oldAdmin := old.Issue(pki.Request{Name: "admin"})
	without := func(gone string, current string) string {
		var e entries
		e.user("shared", api.Admin)
		e.user("unused", api.Admin)
		for _, c := range []struct {
			name, address, more string
			ca                  pki.Pair
		}{
			{"healthy", api.Address, "", api.CA}, {"rebuilt", api.Address, "", old}, {"down", closedPort, "", api.CA},
			{"no-bastion", closedPort, savedVia(closedPort), api.CA}, {"no-proxy", api.Address, "    proxy-url: http://" + closedPort + "\n", api.CA},
		} {
			if !strings.Contains(gone, c.name) {
				e.cluster(c.name, c.address, c.ca, c.more)
				e.context(c.name, c.name, map[bool]string{true: "old", false: "shared"}[c.name == "rebuilt"])
			}
		}
		if !strings.Contains(gone, "rebuilt") {
			e.user("old", oldAdmin)
		}
		if !strings.Contains(gone, "dangling") {
			e.context("dangling", "absent", "shared")
		}
		e.context("dangling-behind-no-bastion", "no-bastion", "absent")
		return e.file(current)
	}
	stages := []string{without("", "down"), without("dangling", "down"), without("dangling rebuilt", "down"), without("dangling rebuilt down", `""`)}
	u.write(homeConfig, stages[0])
	expect.OK(t, u.audit("prune", "--ca-mismatch", "--unreachable", "--dry-run"), `remove the user "old"`, "-    client-key-data: ***")
	expect.Exit(t, u.audit("prune"), 2, "no terminal")
	expect.Equal(t, u.read(homeConfig), stages[0])
	for i, flag := range []string{"--yes", "--ca-mismatch", "--unreachable"} {
		expect.OK(t, u.audit("prune", "--yes", flag), "a bastion that fails says nothing")
		expect.Equal(t, u.read(homeConfig), stages[i+1])
	}
	expect.Equal(t, u.kubectlWorks("--context=healthy"), true)
	for i := 2; i >= 0; i-- {
		expect.Lacks(t, expect.Exit(t, u.audit("undo", "--yes"), 0).Output, "warning")
		expect.Equal(t, u.read(homeConfig), stages[i])
	}
	expect.Error(t, u.audit("undo", "--yes"), 1, "no edit to undo", "undo PATH")
}

func TestPruneEditsTheFilesThatDefineTheEntriesAndSaysWhatThatExposes(t *testing.T) {
	u := newAuditor(t)
	var first, second, third entries
	first.context("prod", "old", "admin")
	second.cluster("old", closedPort, api.CA)
	second.user("admin", api.Admin)
	third.cluster("new", api.Address, api.CA)
	third.context("prod", "new", "admin")
	files := []string{first.file("prod"), second.file("prod"), third.file("prod")}
	u = u.with("KUBECONFIG=" + u.write("1", files[0]) + ":" + u.write("2", files[1]) + ":" + u.write("3", files[2]))
	// Alone, the first file's context would seem to dangle.
	expect.OK(t, u.audit("prune", "1", "--yes"), "nothing to prune")

	expect.OK(t, u.audit("prune", "--unreachable", "--yes"), `~/3:9  this exposes the context "prod"`)
	second.clusters = ""
	expect.Equal(t, []string{u.read("1"), u.read("2"), u.read("3")}, []string{new(entries).file("prod"), second.file("prod"), files[2]})
	expect.Equal(t, u.kubectlWorks(), true)
	expect.OK(t, u.audit("undo", "2", "--yes"))
	expect.Equal(t, []string{u.read("1"), u.read("2"), u.read("3")}, files)
}

func TestUndoWarnsBeforeItDiscardsALaterChange(t *testing.T) {
	u := newAuditor(t)
	u.write(homeConfig, "# mine\n"+adminKubeconfig())
	expect.OK(t, u.sh("kubectl bastion set gate; kubectl config set-context --current --namespace later"))
	later := u.read(homeConfig)
	expect.Exit(t, u.audit("undo"), 2, "has changed since that edit", "-    namespace: later", "--yes")
	expect.Equal(t, u.read(homeConfig), later)
	expect.OK(t, u.audit("undo", "--yes"), "undo `bastion set`", "has changed since that edit")
	expect.Equal(t, u.read(homeConfig), "# mine\n"+adminKubeconfig())
	expect.OK(t, u.sh("cat .local/state/belay/backups/*/content"), later)
	expect.Equal(t, expect.OK(t, u.sh("find .local/state/belay -perm /077")), "")
}

func TestRepairHelpFitsTheScreen(t *testing.T) {
	u := newAuditor(t)
	for _, verb := range []string{"fix", "prune", "undo"} {
		for line := range strings.SplitSeq(expect.OK(t, u.kubectl("kubeconfig-audit", verb, "--help"), "kubectl kubeconfig-audit "+verb+" [PATH]", "--yes"), "\n") {
			if len(line) > 80 {
				t.Errorf("wider than 80 columns: %s", line)
			}
		}
	}
}
