//go:build loopback

package loopback

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

func TestPruneSeesTheListAsKubectlDoes(t *testing.T) {
	u := newAuditor(t)
	var first, second entries
	first.cluster("c", api.Address, api.CA)
	second.user("u", api.Admin)
	second.context("works", "c", "u")
	u.write("a", first.file("works"))
	u.write("b", second.file("works"))
	expect.Error(t, u.Run(t.Context(), "bash", "-c", "KUBECONFIG=b:<(cat a) kubectl kubeconfig-audit prune --yes"), 2, "is a pipe", "save it")

	// This copy of the cluster is hidden by the first file's.
	second.cluster("c", api.Address, pki.NewCA("kubernetes"))
	u.write("b", second.file("works"))
	expect.OK(t, u.with("KUBECONFIG=a:b").audit("prune", "b", "--ca-mismatch", "--yes"))
	expect.Equal(t, u.read("b"), second.file("works"))
}

func TestRepairNeverLeavesOrTurnsVerificationOff(t *testing.T) {
	u := newAuditor(t)
	u.write(homeConfig, withUser(withCA(adminKubeconfig(), "insecure-skip-tls-verify: true"), "token: hunter2"))
	expect.OK(t, u.audit("fix", "--yes", "--from", u.write("fresh", tokenKubeconfig(api.URL(), api.CA))))
	expect.Lacks(t, u.read(homeConfig), "insecure-skip-tls-verify: true")

	url, sawCredential := impostor(t, pki.NewCA("stranger").Issue(pki.Request{Hosts: []string{"127.0.0.1"}}))
	u.write(homeConfig, withCA(tokenKubeconfig(url, api.CA), `insecure-skip-tls-verify: "true"`))
	expect.Exit(t, u.audit("fix", "--yes"), 1)
	expect.Equal(t, sawCredential.Load(), false)
}

func TestFreshTokenIsNotGivenToEveryUser(t *testing.T) {
	u := newAuditor(t)
	e := entries{users: "- {name: admin, user: {token: hunter2}}\n- {name: viewer, user: {token: hunter22}}\n"}
	e.cluster("c", api.Address, api.CA)
	e.context("admin", "c", "admin")
	e.context("viewer", "c", "viewer")
	u.write(homeConfig, e.file("admin"))
	fresh := u.write("fresh", tokenKubeconfig(api.URL(), api.CA))
	expect.Exit(t, u.audit("fix", "--yes", "--from", fresh), 1, "may be another user's")
	expect.OK(t, u.audit("fix", "--yes", "--from", fresh, "--context", "admin"))
	expect.Equal(t, strings.Count(u.read(homeConfig), apiserver.AdminToken), 1)
}

func TestSecretInTheWrongFieldIsNotPrinted(t *testing.T) {
	u := newAuditor(t)
	u.write(homeConfig, strings.Replace(adminKubeconfig(), "    server:", "    proxy-url: http://me:hunter2/x@127.0.0.1:1\n    server:", 1))
	expect.Exit(t, u.audit("--offline"), 1, "percent-encoded")
	u.write(homeConfig, withUser(adminKubeconfig(), "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: login --secret=hunter2}"))
	expect.Exit(t, u.audit("--offline"), 1, "its arguments in args")
}

func TestServerThatHangsUpOnAnonymousCallersIsHealthy(t *testing.T) {
	u := newAuditor(t)
	pair := api.CA.Issue(pki.Request{Hosts: []string{"127.0.0.1"}})
	certificate, err := tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
	expect.NoError(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) == 0 {
			panic(http.ErrAbortHandler)
		}
		asAdmin(toAPI()).ServeHTTP(w, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()
	u.write(homeConfig, pki.Kubeconfig(server.URL, api.CA, api.Admin))
	expect.Equal(t, u.kubectlWorks(), true)
	expect.Equal(t, u.findings(), "")
}
