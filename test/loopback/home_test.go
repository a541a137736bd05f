//go:build loopback

package loopback

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

// runWithOwnFiles needs nothing from HOME.
const runWithOwnFiles = `kubectl bastion run --kubeconfig .kube/config --flatten --via "$DEST" \
	--ssh-identity .ssh/id_ed25519 --ssh-known-hosts .ssh/known_hosts -- `

// inContainer has a temporary folder of their own, no ssh, and file permissions that bind even root.
func inContainer(t *testing.T) (u *user, privateTemp string) {
	u = newUser(t)
	expect.OK(t, u.sh(`mkdir tmp bin; for name in kubectl sh ls sleep; do ln -s "$(command -v $name)" bin; done`))
	if os.Getuid() == 0 {
		u.Prefix = []string{"setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"}
	}
	u = u.with("TMPDIR="+u.path("tmp"), "DEST="+u.bastion.User+"@"+u.bastion.Address)
	return u, u.path(fmt.Sprint("tmp/belay-", os.Getuid()))
}

func TestBastionWorksWithoutAWritableHome(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]string{
		"unset":           "unset HOME",
		"missing":         "mkdir -m 500 locked; HOME=$PWD/locked/absent",
		"read-only":       "mkdir -m 500 locked; HOME=$PWD/locked",
		"read-only since": "HOME=$PWD/used; mkdir -p used/" + scopesFolder + "; chmod 500 used/" + scopesFolder,
	} {
		t.Run(name, func(t *testing.T) {
			u, privateTemp := inContainer(t)
			result := u.sh(setUp+`; PATH=$1:$PWD/bin; `+runWithOwnFiles+`sh -ec '
				kubectl get --raw /readyz; kubectl bastion -- get --raw /readyz
				ls -ld "$KUBECONFIG" "$TMPDIR"/*'`, pluginsBin)
			expect.OK(t, result, "okok", "drwx------", "-rw-------", privateTemp+"/scopes/")
			expect.Equal(t, expect.OK(t, u.sh("find tmp -type f")), "")
			expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
		})
	}
}

func TestBastionWorksWithSSHInstalledAndHomeUnset(t *testing.T) {
	u, _ := inContainer(t)
	const flags = "--kubeconfig .kube/config --ssh-config .ssh/config --via bastion"
	expect.OK(t, u.sh("unset HOME; kubectl bastion "+flags+" -- get namespace default"), "Active")
}

func TestWithoutAHomeTheNextRunSweepsAndSavedSettingsAreKept(t *testing.T) {
	u, privateTemp := inContainer(t)
	u = u.with("HOME=", "PATH="+pluginsBin+":"+u.path("bin"))
	process := u.Start(t.Context(), "sh", "-c",
		"exec "+runWithOwnFiles+`sh -c 'echo ready; exec sleep 300 >/dev/null 2>&1'`)
	expect.Output(t, process.Output, "ready")
	expect.NoError(t, process.Signal(syscall.SIGKILL))
	process.Wait()
	expect.OK(t, u.sh(`ls "$1/scopes"`, privateTemp), ".kubeconfig")

	result := u.sh(runWithOwnFiles + "kubectl config set-credentials new --token precious")
	expect.OK(t, result, "a copy is in "+privateTemp+"/kept/")
	expect.Equal(t, expect.OK(t, u.sh(`ls -A "$1/scopes"`, privateTemp)), "")
}

func TestTemporaryFolderThatIsNotPrivateIsRefused(t *testing.T) {
	t.Parallel()
	setUps := map[string]string{
		"open":   `mkdir -m 777 "$1"`,
		"a link": `mkdir -m 700 elsewhere; ln -s "$PWD/elsewhere" "$1"`,
	}
	if os.Getuid() == 0 {
		setUps["another's"] = `mkdir -m 700 "$1"; chown 1 "$1"`
	}
	for name, setUp := range setUps {
		t.Run(name, func(t *testing.T) {
			u, privateTemp := inContainer(t)
			u.Prefix = nil
			expect.OK(t, u.sh(setUp, privateTemp))
			result := u.with("HOME=", "PATH="+pluginsBin+":"+u.path("bin")).sh(runWithOwnFiles + "ls")
			expect.Error(t, result, 125, privateTemp+" is not a private folder of yours", "TMPDIR")
			expect.Equal(t, expect.OK(t, u.sh(`ls -A "$1/"`, privateTemp)), "")
		})
	}
}
