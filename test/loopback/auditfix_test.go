//go:build loopback

package loopback

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

// failedFix expects a refusal whose hints do not send the user back to fix.
func (u *user) failedFix(says string, flags ...string) {
	u.t.Helper()
	result := expect.Exit(u.t, u.audit(append([]string{"fix", "--yes"}, flags...)...), 1, says)
	expect.Lacks(u.t, result.Output, "kubeconfig-audit fix")
}

func TestFixThatFailedDoesNotHintItself(t *testing.T) {
	u := newAuditor(t)
	fresh := u.write("fresh", adminKubeconfig())
	twice := "certificate-authority-data: " + encoded([]byte(encoded(api.CA.CertPEM)))
	u.write(homeConfig, withCA(adminKubeconfig(), strings.Replace(twice, ": ", ": &ca ", 1))+"x: *ca\n")
	u.failedFix("YAML anchor")
	expired := api.CA.Issue(withDaysLeft(administrator, -1))
	u.write(homeConfig, pki.Kubeconfig("https://"+closedPort, api.CA, expired))
	u.failedFix("check your VPN", "--from", fresh)
	u.write(homeConfig, pki.Kubeconfig(api.URL(), api.CA, expired))
	u.failedFix("needs a newer credential", "--from", u.path(homeConfig))

	// A credential that will expire is still better than one that has.
	expect.OK(t, u.audit("fix", "--yes", "--context", currentContext, "--from", u.write("ending", afterRebuild(withDaysLeft(administrator, 1)))))
}

func TestFixNeedsOneOfThreeSourcesOfTrust(t *testing.T) {
	u := newAuditor(t)
	stale := pki.FromEarlierCluster(api.URL())
	u.write(homeConfig, stale)
	result := expect.Exit(t, u.audit("fix", "--yes"), 1, "ca-mismatch", "needs a source of trust")
	expect.Contains(t, result.Stderr, "nothing was changed", "--from FILE", "--from-host DEST", "--ca-hash sha256:HEX")

	u.failedFix("fails too, with ca-mismatch", "--from", u.write("other", pki.FromEarlierCluster(api.URL())))
	u.failedFix("no context with a CA", "--from", u.write("blind", withCA(adminKubeconfig(), "insecure-skip-tls-verify: true")))
	u.failedFix("fails too, with token-rejected", "--from", u.write("revoked", withUser(adminKubeconfig(), "token: hunter2")))
	expect.Error(t, u.audit("fix", "--from", "absent"), 2, `there is no file "absent"`, "check the path")
	expect.Error(t, u.audit("fix", "--from", "other", "--from-host", "cp1"), 2, "two sources of trust", "give one")
	expect.Error(t, u.audit("fix", "--ca-hash", "abc"), 2, "64 hex digits", "kubeadm token create")
	expect.Error(t, u.audit("fix", "--from-host=-oProxyCommand=x"), 2, "is not valid", "[USER@]HOST")
	expect.Error(t, u.audit("fix", "--insecure-skip-tls-verify"), 2, "judges the file as it is", "drop --insecure")
	expect.Equal(t, u.read(homeConfig), stale)
}

func TestFixReplacesTheCAAndTheCredentialAndNothingElse(t *testing.T) {
	u := newUser(t)
	mine := func(ca, client pki.Pair) string {
		var e entries
		e.cluster("my-cluster", api.Address, ca, "    unknown: stays # so does this\n", savedVia("bastion"))
		e.user("me", client)
		e.context("prod", "my-cluster", "me")
		e.contexts += "    namespace: shop\n"
		return e.file("prod")
	}
	old := pki.NewCA("kubernetes")
	stale := mine(old, old.Issue(administrator))
	u.write(homeConfig, stale)
	fresh := u.write("fresh", strings.Replace(adminKubeconfig(), api.Address, closedPort, 1))

	expect.OK(t, u.audit("fix", "--from", fresh, "--dry-run"), "-    certificate-authority-data: (CA "+old.Pin()[:15], "+    certificate-authority-data: (CA "+api.CA.Pin()[:15], "+    client-key-data: ***")
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
	expect.Exit(t, u.audit("fix", "--from", fresh), 2, "no terminal", "--yes")
	answering := func(keys string, meanwhile func()) int {
		terminal := u.OnTerminal(t.Context(), "kubectl", "kubeconfig-audit", "fix", "--from", fresh, "--timeout=1m")
		expect.Output(t, terminal.Output, `(?s)client-key-data.*\[y/N\]`)
		meanwhile()
		terminal.Type(keys)
		return terminal.Wait().Code
	}
	expect.Equal(t, answering("n\n", func() {}), 1)
	expect.Equal(t, u.read(homeConfig), stale)
	expect.Equal(t, answering("y\n", func() { u.write(homeConfig, stale+"# meanwhile\n") }), 1)
	expect.Equal(t, u.read(homeConfig), stale+"# meanwhile\n")
	u.write(homeConfig, stale)
	expect.Equal(t, answering("y\n", func() {}), 0)
	expect.Equal(t, u.read(homeConfig), mine(api.CA, api.Admin))
	expect.OK(t, u.audit("fix", "--from", fresh), "nothing to mend")

	// The proof comes after the question.
	u.write(".kube/ca.crt", string(api.CA.CertPEM))
	u.write(homeConfig, withCA(withUser(adminKubeconfig(), "token: hunter2"), "certificate-authority: ca.crt"))
	before := u.read(homeConfig)
	expect.Equal(t, answering("y\n", func() { u.write(".kube/ca.crt", string(old.CertPEM)) }), 1)
	expect.Equal(t, u.read(homeConfig), before)
}

func TestFixTakesTheLiveCAOnlyByItsPin(t *testing.T) {
	u := newAuditor(t)
	expect.NoError(t, publishCA())
	old := pki.NewCA("kubernetes")
	u.write(homeConfig, tokenKubeconfig(api.URL(), old))
	u.failedFix("does not match the pin", "--ca-hash", old.Pin())
	expect.Equal(t, u.read(homeConfig), tokenKubeconfig(api.URL(), old))
	expect.OK(t, u.audit("fix", "--yes", "--ca-hash", api.CA.Pin()))
	expect.Equal(t, u.read(homeConfig), tokenKubeconfig(api.URL(), api.CA))

	client := old.Issue(pki.Request{Name: "admin"})
	u.write(homeConfig, pki.Kubeconfig(api.URL(), old, client))
	expect.Exit(t, u.audit("fix", "--yes", "--ca-hash", api.CA.Pin()), 1, "the credential is still rejected")
	expect.Equal(t, u.read(homeConfig), pki.Kubeconfig(api.URL(), api.CA, client))

	u.write(homeConfig, withCA(adminKubeconfig(), "insecure-skip-tls-verify: true"))
	expect.OK(t, u.audit("fix", "--yes", "--ca-hash", api.CA.Pin(), "--context", currentContext))
	expect.Equal(t, u.findings(), "")

	// Anyone can publish the right CA. It must also have signed what they present.
	url := serveTLS(t, pki.NewCA("kubernetes").Issue(pki.Request{Hosts: loopbackHosts}), toAPI())
	u.write(homeConfig, tokenKubeconfig(url, old))
	expect.Exit(t, u.audit("fix", "--yes", "--ca-hash", api.CA.Pin()), 1, "nothing was changed")
}

func TestFixLeavesWhatOtherContextsShare(t *testing.T) {
	u := newAuditor(t)
	otherCA, old := pki.NewCA("other"), pki.NewCA("kubernetes")
	// The other cluster takes any credential, and the rebuilt one has revoked this one.
	other := serveTLS(t, otherCA.Issue(pki.Request{Hosts: loopbackHosts}), asAdmin(toAPI()))
	var e entries
	e.cluster("rebuilt", api.Address, old)
	e.cluster("other", strings.TrimPrefix(other, "https://"), otherCA)
	e.user("shared", old.Issue(administrator))
	e.user("viewer", old.Issue(pki.Request{Name: "viewer"}))
	e.context("broken", "rebuilt", "shared")
	e.context("healthy", "other", "shared")
	e.context("viewing", "rebuilt", "viewer")
	u.write(homeConfig, e.file("broken"))
	expect.Exit(t, u.audit("fix", "--yes", "--from", u.write("fresh", adminKubeconfig())), 1, `copy its user to "shared-broken"`, "would change who you are")
	expect.Contains(t, u.read(homeConfig), e.users, "    user: shared-broken\n- name: healthy\n  context:\n    cluster: other\n    user: shared\n")
	expect.Equal(t, []bool{u.kubectlWorks("--context=broken"), u.kubectlWorks("--context=healthy"), u.kubectlWorks("--context=viewing")}, []bool{true, true, false})
}

func TestFixSendsTheFreshCredentialToNoOtherCluster(t *testing.T) {
	u := newAuditor(t)
	otherCA := pki.NewCA("other")
	url, sawCredential := impostor(t, otherCA.Issue(pki.Request{Hosts: loopbackHosts}))
	u.write(homeConfig, strings.Replace(pki.Kubeconfig(url, otherCA, api.Admin), encoded(api.Admin.KeyPEM), "DATA+OMITTED", 1))
	expect.Exit(t, u.audit("fix", "--yes", "--from", u.write("fresh", adminKubeconfig())), 1, "fails too, with ca-mismatch")
	expect.Equal(t, sawCredential.Load(), false)
}

func TestFixWritesNothingThatItCannotProve(t *testing.T) {
	u := newAuditor(t)
	down := strings.Replace(adminKubeconfig(), api.Address, closedPort, 1)
	for _, file := range []string{"<<EOT\n" + down + "EOT\n", withCA(down, "certificate-authority-data: "+encoded([]byte(encoded(api.CA.CertPEM))))} {
		u.write(homeConfig, file)
		u.failedFix("proved against the live server")
		expect.Equal(t, u.read(homeConfig), file)
	}
}

func TestFixRestoresASavedViewAndAMissingUser(t *testing.T) {
	u := newAuditor(t)
	fresh := u.write("fresh", adminKubeconfig())
	head, _, _ := strings.Cut(adminKubeconfig(), "users:")
	for _, file := range []string{expect.OK(t, u.kubectl("config", "view", "--kubeconfig", fresh)), head, "<<EOT\n" + pki.FromEarlierCluster(api.URL()) + "EOT\n"} {
		u.write(homeConfig, file)
		expect.OK(t, u.audit("fix", "--yes", "--from", fresh))
		expect.Equal(t, u.kubectlWorks(), true)
	}
}

func TestRepairsInsideABastionCommandEditTheRealFile(t *testing.T) {
	u := newUser(t)
	const dangling = "contexts:\n- {name: gone, context: {cluster: gone}}\n"
	u.write(homeConfig, strings.Replace(pki.FromEarlierCluster(api.URL()), "contexts:\n", dangling, 1))
	u.write("fresh", adminKubeconfig())
	expect.OK(t, u.kubectl("bastion", "run", "--via", "bastion", "--", "sh", "-ec", `before=$(cksum <"$KUBECTL_BASTION_OVERLAY")
		kubectl kubeconfig-audit prune --yes --timeout=1m; kubectl kubeconfig-audit fix --yes --from fresh --timeout=1m
		test "$(cksum <"$KUBECTL_BASTION_OVERLAY")" = "$before"`))
	expect.Equal(t, u.read(homeConfig), adminKubeconfig())
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
}
