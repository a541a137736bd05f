//go:build loopback

package loopback

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func withDangling(kubeconfig string) string {
	return strings.Replace(kubeconfig, "contexts:\n", "contexts:\n- {name: gone, context: {cluster: gone}}\n", 1)
}

func repeats(quick, full int) int {
	if os.Getenv("BELAY_TEST_FULL") != "" {
		return full
	}
	return quick
}

func TestFailedWriteChangesNothing(t *testing.T) {
	u := newAuditor(t)
	// The backup fits in the limit of 2 KiB, and the repaired file does not.
	head := "# " + strings.Repeat("x", 600) + "\n"
	before := head + withUser(adminKubeconfig(), "token: hunter2")
	u.write(homeConfig, before)
	u.write("fresh", adminKubeconfig())
	for blocks, says := range map[string]string{"1": "cannot back it up", "2": ".config.belay-"} {
		result := u.Run(t.Context(), "bash", "-c", "ulimit -f "+blocks+"; kubectl kubeconfig-audit fix --yes --from fresh --timeout=1m")
		expect.Exit(t, result, 1, "was not changed", "file too large", says)
		expect.Equal(t, u.read(homeConfig), before)
		expect.Equal(t, expect.OK(t, u.sh("ls -A .kube; ls -A .local/state/belay/backups")), "config")
	}
}

func TestReadOnlyFileAndStaleLockAreRefusedWithTheirRemedy(t *testing.T) {
	u := newAuditor(t)
	before := withDangling(adminKubeconfig())
	for arrange, says := range map[string]string{"chmod 400 .kube/config": "read-only", "touch .kube/config.lock": "another program holds"} {
		u.write(homeConfig, before)
		expect.OK(t, u.sh(arrange))
		hint := expect.Exit(t, u.audit("prune", "--yes"), 1, "was not changed", says).Stderr
		expect.Equal(t, u.read(homeConfig), before)
		expect.OK(t, u.sh(hint[strings.LastIndex(hint, ": ")+2:]))
		expect.OK(t, u.audit("prune", "--yes"))
		expect.Equal(t, u.read(homeConfig), adminKubeconfig())
	}
}

func TestKubectlWritingAtTheSameTimeLosesNoneOfItsChanges(t *testing.T) {
	u := newAuditor(t)
	const addUsers = `for i in 1 2 3 4 5 6; do kubectl config set-credentials "u$i" --username=a; done`
	for range repeats(2, 30) {
		u.write(homeConfig, withDangling(adminKubeconfig()))
		writer := u.Start(t.Context(), "sh", "-c", addUsers)
		pruned := u.audit("prune", "--yes", "--context=gone")
		written := writer.Wait()
		if pruned.Code == 0 {
			expect.Contains(t, pruned.Stdout, "is done")
		} else {
			expect.Exit(t, pruned, 1, "was not changed", "another program")
		}
		// kubectl reads before it locks, so its write may have brought the context back.
		expect.OK(t, u.audit("prune", "--yes"))
		expect.Equal(t, expect.OK(t, u.kubectl("config", "get-contexts", "-o", "name")), currentContext)

		// kubectl gives up at once on a lock, so only what it says that it did must be there.
		added := regexp.MustCompile(`"(u\d)" set`).FindAllStringSubmatch(written.Stdout, -1)
		if len(added) == 0 {
			t.Fatalf("kubectl wrote nothing: %s", written)
		}
		for _, match := range added {
			expect.Contains(t, u.read(homeConfig), "name: "+match[1])
		}
		expect.Equal(t, u.kubectlWorks(), true)
		expect.Equal(t, expect.OK(t, u.sh("ls -A .kube | grep config")), "config")
	}
}

func TestKubectlWritingDuringThePromptStopsThePrune(t *testing.T) {
	u := newAuditor(t)
	u.write(homeConfig, withDangling(adminKubeconfig()))
	terminal := u.OnTerminal(t.Context(), "kubectl", "kubeconfig-audit", "prune", "--context=gone")
	expect.Output(t, terminal.Output, `\[y/N\]`)
	expect.OK(t, u.kubectl("config", "set-credentials", "later", "--username=a"))
	written := u.read(homeConfig)
	terminal.Type("y\n")
	expect.Exit(t, terminal.Wait(), 1, "another program changed it")
	expect.Equal(t, u.read(homeConfig), written)

	expect.OK(t, u.audit("prune", "--yes", "--context=gone"))
	expect.Contains(t, u.read(homeConfig), "name: later")
	expect.Lacks(t, u.read(homeConfig), "gone")
}
