//go:build loopback

package loopback

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
)

const kubercHead = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\ncredentialPluginPolicy: "

// ownLogin is a command that logs in to the cluster in the plugin's own process.
type ownLogin struct {
	line string
	// loggedIn is what it prints once the server has taken the credential, and failure is its exit status otherwise.
	loggedIn string
	failure  int
}

var ownLogins = map[string]ownLogin{
	"teardown": {"kubectl teardown node absent --via bastion --skip-host --dry-run", "absent", 3},
	"check":    {"kubectl bastion check --via bastion", "known as token-admin", 1},
	"forward":  {"kubectl bastion run --via bastion -L pod/absent:80 -- true", `pods "absent" not found`, 125},
}

func forEachOwnLogin(t *testing.T, test func(*testing.T, *user, ownLogin)) {
	t.Parallel()
	for name, login := range ownLogins {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.writeCredential("token", execVersion, map[string]string{"token": apiserver.AdminToken})
			test(t, u, login)
		})
	}
}

// policies say whether each lets the plugin sh run.
var policies = map[string]bool{
	"AllowAll": true, "DenyAll": false, "Sometimes": false, "Allowlist": false,
	"Allowlist\ncredentialPluginAllowlist: [{command: sh}]":          true,
	"Allowlist\ncredentialPluginAllowlist: [{command: /usr/bin/sh}]": true,
	"Allowlist\ncredentialPluginAllowlist: [{command: ls}]":          false,
}

// expectPolicies runs the command under each of the policies.
func (u *user) expectPolicies(line string) {
	u.t.Helper()
	u.write(homeConfig, withPlugin(adminKubeconfig(), "echo ran >>runs; cat token"))
	for policy, allowed := range policies {
		u.write("runs", "")
		u.write(".kube/kuberc", kubercHead+policy+"\n")
		result := u.sh(line)
		if ran := u.read("runs") != ""; ran != allowed {
			u.t.Errorf("under %s, the plugin ran: %t; %s", policy, ran, result)
		}
	}
}

func TestOwnLoginsHonourKuberc(t *testing.T) {
	forEachOwnLogin(t, func(t *testing.T, u *user, login ownLogin) {
		u.expectPolicies(login.line)
		u.write(".kube/kuberc", kubercHead+"DenyAll\n")
		expect.Exit(t, u.sh(login.line), login.failure, `the credential plugin "sh" is not allowed`, "credentialPluginAllowlist")
		u.write("runs", "")
		expect.Contains(t, u.with("KUBERC=off").sh(login.line).Output, login.loggedIn)
		expect.Equal(t, u.read("runs"), "ran\n")
	})
}

// The loopback tier's own kubectl is older than these policies.
func TestKubectlReadsThePoliciesAlike(t *testing.T) {
	onlyInFullRun(t)
	bin, err := programs.Install(t.Context(), "kubectl-1.37")
	expect.NoError(t, err)
	u := newUser(t).onlyWith(bin)
	u.writeCredential("token", execVersion, map[string]string{"token": apiserver.AdminToken})
	u.expectPolicies("kubectl auth whoami")
}

func TestTeardownsKubercCoversTheContextsThatItAsksOnTheSide(t *testing.T) {
	u := newUser(t)
	server, _ := u.ownCluster()
	u.writeCredential("token", execVersion, map[string]string{"token": apiserver.AdminToken})
	side := withPlugin(pki.Kubeconfig(server.URL(), server.CA, server.Admin), "touch ran; cat token")
	u = u.with("KUBECONFIG=" + u.path(homeConfig) + ":" + u.write("side", named("side", side)))
	expect.OK(t, u.kubectl("bastion", "set", "bastion", "--context", "side"))
	const line, kept = "kubectl teardown cluster --dry-run", `"side" in ~/side (it has this CA, but cannot be asked`

	u.write("deny", kubercHead+"DenyAll\n")
	u.write("broken", kubercHead+"Sometimes\n")
	expect.OK(t, u.sh(line+" --kuberc deny"), kept)
	expect.OK(t, u.sh(line+" --kuberc broken"), kept, "no credential plugin will run")
	expect.Exit(t, u.sh(line+" --kuberc deny --context side"), 3, "is not allowed", "kuberc")
	expect.Exit(t, u.sh(line+" --kuberc broken --context side"), 2, "unknown plugin policy", "mend that file")
	expect.Lacks(t, expect.OK(t, u.sh("ls")), "ran")
	expect.Lacks(t, expect.OK(t, u.sh(line), `the context "side"`), kept)
}

func TestSilentCredentialPluginIsStoppedAtItsDeadline(t *testing.T) {
	forEachOwnLogin(t, func(t *testing.T, u *user, login ownLogin) {
		u.write(homeConfig, withPlugin(adminKubeconfig(), "sleep 86400; cat token"))
		expect.Exit(t, u.with("BELAY_CREDENTIAL_TIMEOUT=200ms").sh(login.line), login.failure,
			`the credential plugin "sh" gave no answer within 200ms`, "BELAY_CREDENTIAL_TIMEOUT=15m")
	})
}

func TestSignalEndsTheWaitForACredentialPlugin(t *testing.T) {
	forEachOwnLogin(t, func(t *testing.T, u *user, login ownLogin) {
		u.write(homeConfig, withPlugin(adminKubeconfig(), "echo plugin $$ waits >&2; sleep 86400"))
		process := u.with("BELAY_CREDENTIAL_TIMEOUT=24h").Start(t.Context(), strings.Fields(login.line)...)
		pid := expect.Output(t, process.Output, `plugin (\d+) waits`)[1]
		expect.NoError(t, process.Signal(syscall.SIGTERM))
		expect.Equal(t, process.Wait().Code > 0, true)
		expect.Exit(t, u.sh("kill -0 "+pid), 1)
	})
}

// kubectl gets the same plugin and the same keys, to show what a plugin may count on.
func TestCredentialPluginMayAskAPerson(t *testing.T) {
	forEachOwnLogin(t, func(t *testing.T, u *user, login ownLogin) {
		for mode, input := range map[string]string{"Always": "", "Never": "</dev/tty"} {
			script := fmt.Sprintf(`case $KUBERNETES_EXEC_INFO in *'"interactive":%t'*) ;; *) exit 1 ;; esac; `+
				`printf 'Code: ' >&2; read code %s; [ $code = 1234 ] && cat token`, mode == "Always", input)
			u.write(homeConfig, strings.Replace(withPlugin(adminKubeconfig(), script), "Never", mode, 1))
			for line, want := range map[string]string{"kubectl auth whoami": "token-admin", login.line: login.loggedIn} {
				terminal := u.OnTerminal(t.Context(), strings.Fields(line)...)
				expect.Output(t, terminal.Output, "Code: ")
				terminal.Type("1234\n")
				output := terminal.Wait().Output
				expect.Contains(t, output, want)
				expect.Equal(t, strings.Count(output, "Code: "), 1)
			}
		}
	})
}

func TestTeardownWorksWithAPluginsCertificate(t *testing.T) {
	u := newUser(t)
	u.create(node("by-plugin", "", "unschedulable: true,", ""))
	u.writeCredential("pair", execVersion, map[string]string{
		"clientCertificateData": string(api.Admin.CertPEM), "clientKeyData": string(api.Admin.KeyPEM),
	})
	u.write(homeConfig, withPlugin(adminKubeconfig(), "echo ran >>runs; cat pair"))
	expect.OK(t, u.teardown("by-plugin", "--via", "bastion"), "by-plugin is out of the cluster")
	expect.Equal(t, u.read("runs"), "ran\n")
}
