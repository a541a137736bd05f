//go:build loopback

package loopback

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

const execVersion = "client.authentication.k8s.io/v1"

func withPlugin(kubeconfig, script string) string {
	return withUser(kubeconfig, fmt.Sprintf("exec: {apiVersion: %s, interactiveMode: Never, provideClusterInfo: true, command: sh, args: [-c, %q], env: [{name: SECRET, value: hunter2}]}", execVersion, script))
}

func (u *user) writeCredential(name, version string, status map[string]string) {
	content, err := json.Marshal(status)
	expect.NoError(u.t, err)
	u.write(name, fmt.Sprintf(`{"kind": "ExecCredential", "apiVersion": %q, "status": %s}`, version, content))
}

func TestCredentialPluginsAreJudgedAsKubectlDoes(t *testing.T) {
	u := newAuditor(t)
	u.writeCredential("token", execVersion, map[string]string{"token": apiserver.AdminToken})
	u.writeCredential("wrong", execVersion, map[string]string{"token": "hunter2"})
	u.writeCredential("beta", execVersion+"beta1", map[string]string{"token": apiserver.AdminToken})
	u.writeCredential("pair", execVersion, map[string]string{"clientCertificateData": string(api.Admin.CertPEM), "clientKeyData": string(api.Admin.KeyPEM)})
	for script, want := range map[string]string{
		`echo "$KUBERNETES_EXEC_INFO" | grep -q '"server":"` + api.URL() + `"' && [ $SECRET ] && cat token`: "",
		"cat pair":                 "",
		"cat wrong":                "error token-rejected",
		"cat beta":                 "error plugin-failed",
		"echo $SECRET":             "error plugin-failed",
		"echo $SECRET >&2; exit 3": "error plugin-failed",
	} {
		u.write(homeConfig, withPlugin(adminKubeconfig(), script))
		expect.Equal(t, script+u.findings("--exec-credentials"), script+want)
		expect.Equal(t, u.kubectlWorks(), want == "")
	}
	u.write(homeConfig, strings.Replace(withPlugin(adminKubeconfig(), "cat token"), execVersion, execVersion+"alpha1", 1))
	expect.Exit(t, u.audit(), 1, "plugin-unusable", "v1alpha1", "update sh")
	expect.Equal(t, u.kubectlWorks(), false)
}

func TestCredentialPluginThatPrintsWithoutEndIsStopped(t *testing.T) {
	u := newAuditor(t)
	u.write(homeConfig, withPlugin(adminKubeconfig(), "yes"))
	expect.Exit(t, u.audit("--exec-credentials"), 1, "plugin-failed", "far more than a credential")
}

func TestCredentialPluginRunsOnlyAsKubercAllowsAndForAVerifiedServer(t *testing.T) {
	u := newAuditor(t)
	u.writeCredential("token", execVersion, map[string]string{"token": apiserver.AdminToken})
	const script, head = "touch ran; cat token", kubercHead
	ran := func() bool { return u.sh("rm ran").Code == 0 }
	u.write(homeConfig, withPlugin(adminKubeconfig(), script))
	for policy, allowed := range map[string]bool{
		"AllowAll": true, "DenyAll": false,
		"Allowlist\ncredentialPluginAllowlist: [{command: sh}]": true,
		"Allowlist\ncredentialPluginAllowlist: [{name: sh}]":    true,
		"Allowlist\ncredentialPluginAllowlist: [{command: ls}]": false,
	} {
		u.write(".kube/kuberc", head+policy+"\n")
		status := expect.JSON[auditReport](t, u.audit("--exec-credentials", "-o", "json")).Contexts[0].Status
		expect.Equal(t, fmt.Sprint(policy, ran(), status), fmt.Sprint(policy, allowed, map[bool]string{true: "ok", false: "unverified"}[allowed]))
	}
	u.write(".kube/kuberc", head+"Sometimes\n")
	expect.Exit(t, u.audit("--exec-credentials"), 2, "unknown plugin policy", "mend that file")
	denying := u.write("deny", head+"DenyAll\n")
	expect.OK(t, u.with("KUBERC="+denying).audit("--exec-credentials"), "your kuberc does not allow")
	expect.OK(t, u.audit("--exec-credentials", "--kuberc", denying), "your kuberc does not allow")
	expect.Equal(t, ran(), false)
	u = u.with("KUBERC=off")
	expect.OK(t, u.audit("--exec-credentials"), "as token-admin")
	expect.Equal(t, ran(), true)

	u.write(homeConfig, withPlugin(pki.FromEarlierCluster(api.URL()), script))
	expect.Equal(t, u.findings("--exec-credentials"), "error ca-mismatch")
	expect.OK(t, u.audit("fix", "--yes", "--from", u.write("fresh", adminKubeconfig())))
	expect.Equal(t, u.read(homeConfig), withPlugin(adminKubeconfig(), script))
	expect.Equal(t, ran(), false)
}
