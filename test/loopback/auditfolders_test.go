//go:build loopback

package loopback

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

const (
	installerAdmin = "ocp/auth/kubeconfig"
	installerState = "ocp/.openshift_install_state.json"
	staleError     = "error stale-install-dir"
)

// stateOf writes a state as the installer does, with the copy that it takes of the kubeconfig that it finds.
func stateOf(ca pki.Pair, kubeconfig string, bootstrapEnds time.Time) string {
	signer := pki.Pair{}.Issue(pki.Request{Name: "kubelet-signer", IsCA: true, NotBefore: bootstrapEnds.Add(-24 * time.Hour), NotAfter: bootstrapEnds})
	type file struct{ Data []byte }
	type asset struct {
		CertRaw, KeyRaw, BundleRaw []byte
		File                       *file
	}
	state, _ := json.Marshal(map[string]asset{
		"*tls.KubeAPIServerCompleteCABundle": {BundleRaw: ca.CertPEM},
		"*tls.KubeletCSRSignerCertKey":       {CertRaw: signer.CertPEM, KeyRaw: signer.KeyPEM},
		"*kubeconfig.AdminClient":            {File: &file{[]byte(kubeconfig)}},
	})
	return string(state)
}

func TestInstallerFolderIsAGuard(t *testing.T) {
	u := newAuditor(t)
	expect.Error(t, u.audit("--offline", "ocp"), 2, "no such folder", "check the path")
	expect.OK(t, u.sh("mkdir ocp"))
	expect.OK(t, u.audit("--offline", "ocp"))
	u.write("ocp/install-config.yaml", "apiVersion: v1\nbaseDomain: example.com\n")
	expect.OK(t, u.audit("--offline", "ocp"))

	stale, tomorrow := pki.FromEarlierCluster(api.URL()), time.Now().Add(20*time.Hour)
	u.write(installerAdmin, stale)
	expect.Exit(t, u.audit("--offline", "ocp"), 1, "stale-install-dir", "outlived the installer's state", "prune ocp --ca-mismatch --unreachable")
	u.write(installerState, `{"*installconfig.InstallConfig": {"config": {}}}`)
	expect.Equal(t, u.findings("--offline", "ocp"), staleError)

	// The next install reused the file.
	u.write(installerState, stateOf(api.CA, stale, tomorrow))
	expect.Exit(t, u.audit("--offline", "."), 1, "another CA than the installer's state", api.CA.Pin()[:15])
	expect.Equal(t, u.findings("ocp"), staleError)
	expect.Exit(t, u.audit("ocp"), 1, "result  ca-mismatch")
	expect.Equal(t, u.findings(installerAdmin), "error ca-mismatch")

	// A finished install adds the router's CA to the file.
	u.write(installerAdmin, pki.Kubeconfig(api.URL(), pki.NewCA("ingress").Followed(api.CA), api.Admin))
	expect.Equal(t, u.findings("--offline", "ocp"), "")
	u.write(installerState, stateOf(api.CA, "", time.Now().Add(-time.Hour)))
	expect.Exit(t, u.audit("--offline", "ocp"), 1, "stale-install-dir", `"kubelet-signer" on`)

	// A cluster that answers is not stale, whatever the files say.
	expect.Equal(t, u.findings("ocp"), "")
	expect.OK(t, u.sh("mv "+installerState+" state"))
	expect.Equal(t, u.findings("ocp"), "")
	expect.OK(t, u.audit("prune", "ocp", "--ca-mismatch", "--unreachable", "--yes"), "nothing to prune")
	expect.OK(t, u.sh("rm -r ocp/auth; mv state "+installerState))
	expect.Equal(t, u.findings("--offline", "ocp"), staleError)
}

func TestPruneMovesAStaleAuthFolderToTheBackupsAndUndoBringsItBack(t *testing.T) {
	u := newAuditor(t)
	stale := pki.FromEarlierCluster("https://" + closedPort)
	u.write(installerAdmin, stale)
	u.write("ocp/auth/kubeadmin-password", "hunter2")
	expect.OK(t, u.audit("prune", "ocp", "--yes", "--ca-mismatch"), "only --unreachable takes it", "nothing to prune")
	expect.OK(t, u.audit("prune", "ocp", "--yes", "--unreachable", "--via", closedPort), "bastion-failed", "nothing to prune")
	expect.Exit(t, u.with("XDG_STATE_HOME="+u.path("ocp/state")).audit("prune", "ocp", "--yes", "--unreachable"), 1, "backups are inside")
	expect.Equal(t, u.read(installerAdmin), stale)

	expect.OK(t, u.audit("prune", "ocp", "--yes", "--unreachable"), "move the folder to the backups")
	expect.Equal(t, expect.OK(t, u.sh("test ! -e ocp/auth; cat .local/state/belay/backups/*/content/kubeadmin-password")), "hunter2")
	expect.OK(t, u.audit("--offline", "."))

	u.write(installerAdmin, "# the next cluster's\n")
	expect.OK(t, u.audit("undo", "ocp", "--yes"), "warning:", "has changed since")
	expect.Equal(t, u.read(installerAdmin)+u.read("ocp/auth/kubeadmin-password"), stale+"hunter2")
	expect.OK(t, u.sh("cat .local/state/belay/backups/*/content/kubeconfig"), "the next cluster's")
}

func TestFolderIsSearchedByContent(t *testing.T) {
	u := newAuditor(t)
	good := adminKubeconfig()
	indented := "    " + strings.ReplaceAll(good, "\n", "\n    ")
	for name, content := range map[string]string{
		"inventory/artifacts/admin.conf": pki.FromEarlierCluster(api.URL()), "notes.txt": good, "windows": inUTF16("\ufeff" + good),
		"terraform.out": "<<EOT\n" + good + "EOT\n",
		// None of these is one.
		"kubeconfig": "just a name", "README.md": "Use this:\n\n" + indented, "make.sh": "#!/bin/sh\ncat <<EOF\n" + good + "EOF\n",
		"secret.yaml": "apiVersion: v1\nkind: Secret\nstringData:\n  value: |\n" + indented, "vars.yml": "clusters:\n- prod\n- test\n",
	} {
		u.write("tree/"+name, content)
	}
	expect.NoError(t, syscall.Mkfifo(u.path("tree/pipe"), 0o600))
	expect.OK(t, u.sh("cd tree; ln -s /dev/zero device; ln -s loop loop; ln -s .. up; ln -s absent broken; ln -s notes.txt same"))
	report := expect.JSON[auditReport](t, expect.Exit(t, u.audit("tree", "-o", "json"), 1))
	var got []string
	for _, c := range report.Contexts {
		got = append(got, filepath.Base(c.File)+" "+c.Status)
	}
	for _, f := range report.Findings {
		got = append(got, filepath.Base(f.File)+" "+f.Code)
	}
	expect.Equal(t, got, []string{
		"admin.conf error", "notes.txt ok", "windows ok",
		"device file-skipped", "admin.conf ca-mismatch", "loop file-skipped", "pipe file-skipped", "terraform.out file-invalid", "up file-skipped",
	})
}

func TestLimitsGetAClearFinding(t *testing.T) {
	u := newAuditor(t)
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 40; i++ {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	nested := func(depth int) string { return "x: " + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "\n" }
	for extra, says := range map[string]string{
		nested(200): "deeper than 200", nested(50_000): "deeper than 200", bomb.String(): "aliases written out", "x: &x [*x]\n": "aliases written out",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 100) + "]\n": "aliases written out",
	} {
		expect.Exit(t, u.audit(u.write("file", adminKubeconfig()+extra)), 1, "file-invalid", says)
	}
	expect.OK(t, u.audit(u.write("file", adminKubeconfig()+nested(199))))
	expect.NoError(t, os.Truncate(u.write("big/file", adminKubeconfig()), 64<<20+1))
	expect.Exit(t, u.audit("big"), 1, "larger than 64 MiB")
	expect.Exit(t, u.audit("/dev/zero"), 1, "larger than 64 MiB")
	expect.Exit(t, u.sh("ln -s loop loop; kubectl kubeconfig-audit loop"), 1, "too many levels of symbolic links")

	u.write(homeConfig, adminKubeconfig())
	expect.OK(t, u.Run(t.Context(), "bash", "-c", "kubectl kubeconfig-audit --timeout=1m --fail-on=warning <(cat .kube/config)"), "✓")
	expect.Error(t, u.Run(t.Context(), "bash", "-c", "kubectl kubeconfig-audit fix <(cat .kube/config)"), 2, "cannot be edited", "save it")
}

func TestFewFileDescriptorsNeverMakeAServerUnreachable(t *testing.T) {
	u := newAuditor(t)
	var e entries
	e.cluster("k", api.Address, api.CA)
	e.user("u", api.Admin)
	for i := range 60 {
		e.context(fmt.Sprint("c", i), "k", "u")
	}
	u.write(homeConfig, e.file("c0"))
	const limited = `ulimit -n "$1"; exec kubectl-kubeconfig_audit --timeout=1m`
	expect.OK(t, u.sh(limited, "24"), "60 contexts: 60 ok")
	// Somewhere below this the program cannot start, or read its file. No limit may blame a server.
	for limit := 4; limit < 9; limit++ {
		expect.Lacks(t, u.sh(limited+" --context=c0", fmt.Sprint(limit)).Output, "unreachable", "file-invalid")
	}
}
