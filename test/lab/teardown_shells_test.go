//go:build lab

package lab_test

import (
	"path/filepath"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	labs "github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// sshd hands the first command to the login's own shell, whose quoting need not be POSIX's.
func TestTeardownWorksWhateverTheLoginsShell(t *testing.T) {
	onlyInFull(t, "it fetches three shells")
	bin, err := programs.Install(t.Context(), "shells")
	expect.NoError(t, err)
	withWorkers(t)
	afterwards(t, "node2", "usermod --shell /bin/bash ops; rm -rf /opt/shells /home/ops/.zshenv /home/ops/.tcshrc /home/ops/.config")
	const copyShells = `tar -C "$1" -c bin lib | "$2" on node2 sh -ec 'mkdir /opt/shells; tar -C /opt/shells -x --no-same-owner'`
	expect.OK(t, shell.Shell{}.Script(t.Context(), copyShells, filepath.Dir(bin), labs.Script()))
	// Start-up files that print are common, and each shell here reads its own even for one command.
	on(t, "node2", `cd /home/ops; mkdir -p .config/fish
		echo 'echo Welcome to zsh' >.zshenv
		echo 'echo Welcome to tcsh' >.tcshrc
		echo 'echo Welcome to fish' >.config/fish/config.fish
		chown -R ops: .`)

	for _, name := range []string{"zsh", "fish", "tcsh"} {
		on(t, "node2", `usermod --shell "/opt/shells/bin/$1" ops`, name)
		expect.OK(t, workstation().Run(t.Context(), "ssh", "-J", "bastion", "node2", "true"), "Welcome to "+name)
		expectRunsAPod(t, "node2")
		expect.OK(t, teardown(t, "node", "node2", "--yes"), "torn down and verified")
		expectClean(t, "node2")
		expect.OK(t, teardown(t, "verify", "node2"), "nothing of Kubernetes left")
		join(t, "node2")
	}
}
