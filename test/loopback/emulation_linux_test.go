//go:build loopback

package loopback

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// emulated is a user whose plugins are another platform's builds.
type emulated struct {
	*user
	// shell runs a command line there.
	shell []string
}

func installed(t *testing.T, group string) string {
	bin, err := programs.Install(t.Context(), group)
	expect.NoError(t, err)
	return bin
}

// crossBuild gives the folder of the programs, and one of scripts by the same names that run each under the emulator.
// It writes programs, so call it before the test turns parallel: see home.LinkTools.
func crossBuild(t *testing.T, system, architecture, emulator string) (built, scripts string) {
	built, scripts = t.TempDir(), t.TempDir()
	source := checkoutIn(t, programs.Root())
	source.sh(`GOOS=$1 GOARCH=$2 go build -ldflags '-s -w' -o "$3/" ./cmd/...`, system, architecture, built)
	for _, p := range plugins {
		program := built + "/" + p.program()
		if system == "windows" {
			program += ".exe"
		}
		script := fmt.Sprintf("#!/bin/sh\nexec %s \"$@\"\n", shellescape.QuoteCommand([]string{emulator, program}))
		expect.NoError(t, os.WriteFile(scripts+"/"+p.program(), []byte(script), 0o700)) //nolint:gosec // a program
	}
	return built, scripts
}

func TestLinuxOnArm64UnderQEMU(t *testing.T) {
	onlyInFullRun(t)
	_, scripts := crossBuild(t, "linux", "arm64", installed(t, "qemu-user")+"/qemu-aarch64")
	emulated{newUser(t).onlyWith(scripts), []string{"sh", "-c"}}.expectMainJobs("bastion")
}

func TestWindowsUnderWine(t *testing.T) {
	onlyInFullRun(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("Wine emulates no processor, and only its amd64 build is installed")
	}
	wine, kubectl := installed(t, "wine"), installed(t, "kubectl-windows")
	built, scripts := crossBuild(t, "windows", "amd64", wine+"/wine64")
	u := newUser(t).onlyWith(scripts)
	u = u.with("WINEPREFIX="+u.path("wine"), "WINEPATH=Z:"+built+";Z:"+kubectl,
		"WINEDEBUG=-all", "LC_ALL=C.UTF-8",
		// Without these, Wine would offer to download .NET and a browser, and write menu entries.
		"WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=")
	u.startWine(wine)
	e := emulated{u, []string{"cmd", "/c"}}
	// Wine has no ssh.exe, so there is no ssh_config, and ssh's default files count.
	via := u.bastion.User + "@" + u.bastion.Address
	e.expectMainJobs(via)

	onWindows := func(args ...string) shell.Result {
		patient := u.with("BELAY_COMPLETION_TIMEOUT=" + shell.Patience.String())
		return patient.Run(t.Context(), append([]string{wine + "/wine64", "kubectl.exe"}, args...)...)
	}
	expect.OK(t, onWindows("kubeconfig-audit", "--timeout=1m"), currentContext)
	expect.OK(t, onWindows("bastion", "completion", "install"), "kubectl_complete-bastion.exe")
	expect.OK(t, onWindows("__completeNoDesc", "bastion.exe", "--mode", "pr"), "proxy\n"+noFiles)
	expect.OK(t, onWindows("bastion", "completion", "uninstall"), "Removed")

	// This plugin is kubectl itself, which waits for a server that never answers.
	u.write(homeConfig, withUser(adminKubeconfig(), fmt.Sprintf("exec: {apiVersion: %s, interactiveMode: Never, command: cmd, "+
		"args: [/c, kubectl get --raw / --token none --server http://%s]}", execVersion, silentAddress(t))))
	expect.Exit(t, u.with("BELAY_CREDENTIAL_TIMEOUT=2s").kubectl("bastion", "check", "--via", via), 1, "gave no answer within 2s")
}

// startWine makes a Windows whose profile has the user's .kube and .ssh, and keeps it running until the test ends.
func (u *user) startWine(bin string) {
	t := u.t
	// Only an orderly end takes Wine's services along. The server's own limit, in seconds, is for a test that is killed.
	// Debian's build keeps its socket in a folder of /tmp, and crashes if TMPDIR is set.
	const stop = `"$1" --kill; "$1" --wait
		folder=$(cat wine/wineserver)
		case $folder in wine-??????) rm -rf "/tmp/$folder" ;; esac`
	t.Cleanup(func() { expect.OK(t, u.Script(context.WithoutCancel(t.Context()), stop, bin+"/wineserver64")) })
	// The server and the services would hold the command's output open.
	expect.OK(t, u.sh(`mkdir wine
		{ "$1/wineserver64" -p600 && "$1/wine64" wineboot --init; } >wine.log 2>&1 || { cat wine.log; exit 1; }
		ln -s ~/.kube ~/.ssh "wine/drive_c/users/$(id -un)"`, bin))
}

func (e emulated) expectMainJobs(via string) {
	t, u := e.t, e.user
	inTunnel := func(line string) shell.Result {
		return u.kubectl(append(append([]string{"bastion", "run", "--via", via, "--"}, e.shell...), line)...)
	}
	expect.OK(t, u.kubectl("bastion", "--via", via, "--", "get", "namespace", "default", "-o", "name"), "namespace/default")
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
	expect.Exit(t, inTunnel("kubectl get namespace default -o name && exit 7"), 7, "namespace/default")
	expect.Exit(t, u.kubectl("bastion", "--via", via, "--", "get", "namespace", "absent"), 1, "NotFound")
	expect.Error(t, u.kubectl("bastion", "run", "--via", via, "--", "absent"), 127, "was not found", "PATH")
	expect.Error(t, u.kubectl("bastion", "--via", closedPort, "--", "get", "nodes"), 125, "refused", "")
	expect.Equal(t, expect.OK(t, u.sh("find . -path '*/belay/scopes/*'")), "")

	u.expectFixAndUndo(via)

	expect.OK(t, u.kubectl("bastion", "set", via), "now has the bastion")
	expect.OK(t, u.kubectl("bastion", "check"), "known as kubernetes-admin")

	name := "emulated-" + strings.ToLower(rand.Text())
	u.create(node(name, "", "unschedulable: true,", ""), pod(name, name, "", ""))
	expect.Exit(t, u.teardown(name, "--dry-run"), 3, "unmanaged-pod", "default/"+name)
	expect.OK(t, u.teardown(name, "--dry-run", "--force"), name)
	expect.OK(t, u.kubectl("get", "node/"+name, "pod/"+name))
	expect.OK(t, u.kubectl("delete", "--force", "pod/"+name))

	u.writeCredential("token", execVersion, map[string]string{"token": apiserver.AdminToken})
	show := map[string]string{"sh": "cat token", "cmd": "type token"}[e.shell[0]]
	plugin := fmt.Sprintf("exec: {apiVersion: %s, interactiveMode: Never, command: %s, args: [%s, %s]}", execVersion, e.shell[0], e.shell[1], show)
	u.write(homeConfig, withUser(adminKubeconfig(), plugin))
	expect.OK(t, u.audit("--exec-credentials"), "as token-admin")
	// The command's quotes must reach the platform's shell as they were typed.
	u.write("new node", node(name, "", "unschedulable: true,", ""))
	expect.OK(t, u.teardown(name, "--via", via, "--rolling", "--then", `kubectl create -f "new node"`), "replaced by the new Node "+name)
}
