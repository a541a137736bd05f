//go:build loopback

package loopback

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

type checkReport struct {
	OK    bool
	Steps []struct {
		Step, Code, Message, Hint string
		OK                        bool
	}
}

func TestCheckTimesEachHopAndThenTheAPI(t *testing.T) {
	u := newUser(t)
	jump := u.knownSSHD()
	u.sshConfig("Host bastion", " ProxyJump "+jump.Address)
	output := expect.OK(t, u.kubectl("bastion", "check", "--via", "bastion"))
	expect.Equal(t, strings.Split(regexp.MustCompile(` +(\d+ ms +)?`).ReplaceAllStringFunc(output, func(gap string) string {
		return map[bool]string{false: " ", true: " TIME "}[strings.Contains(gap, "ms")]
	}), "\n"), []string{
		"✓ ssh " + jump.Address + " TIME logged in",
		"✓ ssh bastion TIME logged in",
		"✓ tcp " + api.Address + " TIME connected",
		"✓ tls " + api.Address + " TIME verified",
		"✓ login kubernetes-admin TIME known as kubernetes-admin",
	})
	direct := expect.JSON[checkReport](t, u.kubectl("bastion", "check", "--via", "none", "-o", "json"))
	expect.Equal(t, []any{direct.OK, len(direct.Steps)}, []any{true, 3})
	expect.Error(t, u.kubectl("bastion", "check"), 1, "no bastion is known", "--via")
}

func TestCheckTellsTheFailuresApart(t *testing.T) {
	t.Parallel()
	kubeconfig := func(content func(*user) string) func(*user) {
		return func(u *user) { u.write(".kube/config", content(u)) }
	}
	servedBy := func(request pki.Request) func(*user) {
		return kubeconfig(func(u *user) string {
			return pki.Kubeconfig(gateway(u.t, "", api.CA.Issue(request)), api.CA, api.Admin)
		})
	}
	apiDown := kubeconfig(func(*user) string { return strings.Replace(adminKubeconfig(), api.Address, closedPort, 1) })
	master := func(u *user) { u.startMaster() }
	for name, test := range map[string]struct {
		arrange        func(*user)
		steps, message string
	}{
		"refused":               {configured("Port 1"), "ssh:port-refused", "connection refused"},
		"refused behind a jump": {func(u *user) { u.sshConfig("Host bastion", " Port 1", " ProxyJump "+u.bastion.Address) }, "ssh ssh:port-refused", "Connection refused"},
		"silent": {func(u *user) {
			u.sshConfig("ConnectTimeout 1", "Port "+strings.TrimPrefix(silentAddress(u.t), "127.0.0.1:"))
		},
			"ssh:port-silent", "no SSH answer"},
		"unknown key":                          {knownHosts(), "ssh:host-key-unknown", "SHA256:"},
		"changed key":                          {knownHosts("NAME OTHER"), "ssh:host-key-changed", "known_hosts:1"},
		"rejected":                             {served("AuthorizedKeysFile none"), "ssh:login-rejected", ".ssh/id_ed25519"},
		"bad config":                           {configured("Hots x"), "ssh:ssh-config-invalid", "Bad configuration option"},
		"forwarding off":                       {served("AllowTcpForwarding no"), "ssh tcp:forwarding-off", "does not allow forwarding"},
		"API down":                             {apiDown, "ssh tcp:api-down", "Connection refused"},
		"forwarding off, over a ControlMaster": {all(served("AllowTcpForwarding no"), master), "ssh tcp:forwarding-off", "does not allow forwarding"},
		"API down, over a ControlMaster":       {all(apiDown, master), "ssh tcp:api-down", "Connection refused"},
		"another CA":                           {kubeconfig(func(*user) string { return pki.FromEarlierCluster(api.URL()) }), "ssh tcp tls:ca-mismatch", "kubeconfig's CA"},
		"another name":                         {servedBy(pki.Request{Hosts: []string{"other"}}), "ssh tcp tls:name-mismatch", "another name than 127.0.0.1"},
		"expired":                              {servedBy(pki.Request{Hosts: []string{"127.0.0.1"}, NotAfter: time.Now().Add(-time.Minute)}), "ssh tcp tls:server-cert-expired", "expired"},
		"not TLS": {kubeconfig(func(u *user) string { return strings.Replace(adminKubeconfig(), api.Address, u.bastion.Address, 1) }),
			"ssh tcp tls:tls-failed", "TLS handshake"},
		"wrong token":    {kubeconfig(func(*user) string { return asUser(adminKubeconfig(), "{token: wrong}") }), "ssh tcp tls login:credentials-rejected", "rejected"},
		"no credentials": {kubeconfig(func(*user) string { return asUser(adminKubeconfig(), "{}") }), "ssh tcp tls login:credentials-rejected", "rejected"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			test.arrange(u)
			report := expect.JSON[checkReport](t, expect.Exit(t, u.kubectl("bastion", "check", "--via", "bastion", "-o", "json"), 1))
			var steps []string
			for _, step := range report.Steps {
				steps = append(steps, strings.TrimSuffix(step.Step+":"+step.Code, ":"))
			}
			last := report.Steps[len(report.Steps)-1]
			expect.Equal(t, []any{strings.Join(steps, " "), report.OK, last.OK, last.Hint != ""}, []any{test.steps, false, false, true})
			expect.Contains(t, last.Message, test.message)
		})
	}
}
