//go:build loopback

package loopback

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

const (
	homeConfig = ".kube/config"
	// pemInBase64 starts every embedded key and certificate.
	pemInBase64 = "LS0tLS1"
)

var (
	loopbackHosts = []string{"127.0.0.1"}
	administrator = pki.Request{Name: "kubernetes-admin", Groups: []string{"system:masters"}}
	publishCA     = sync.OnceValue(func() error { return api.PublishCA(context.Background()) })
)

// newAuditor is newUser without a bastion. With no server in a file, kubectl would try
// localhost:8080, which is not the tests'.
func newAuditor(t *testing.T) *user {
	t.Parallel()
	return auditorIn(t, t.TempDir())
}

func auditorIn(t *testing.T, dir string) *user {
	return &user{t: t, Shell: shell.Shell{Dir: dir, Env: []string{
		"HOME=" + dir, "PATH=" + pluginsBin + ":" + toolsBin + ":/usr/bin:/bin", "KUBERNETES_MASTER=" + closedPort, programs.RaceSettings,
	}}}
}

// audit gives the servers time enough on a loaded machine, and expects no secret in the output.
func (u *user) audit(args ...string) shell.Result {
	u.t.Helper()
	if len(args) == 0 || args[0] != "undo" {
		args = append(args, "--timeout=1m")
	}
	result := u.kubectl(append([]string{"kubeconfig-audit"}, args...)...)
	expect.Lacks(u.t, result.Output, secrets()...)
	return result
}

// secrets are parts of those that the tests' kubeconfigs hold.
func secrets() []string {
	keyRow := strings.Split(string(api.Admin.KeyPEM), "\n")[1]
	return []string{"hunter2", apiserver.AdminToken, pemInBase64, keyRow[10:50], encoded(api.Admin.KeyPEM)[80:120]}
}

// findings gives each finding's severity and code.
func (u *user) findings(args ...string) string {
	u.t.Helper()
	var all []string
	for _, f := range expect.JSON[auditReport](u.t, u.audit(append(args, "-o", "json")...)).Findings {
		all = append(all, f.Severity+" "+f.Code)
	}
	return strings.Join(all, ", ")
}

func (u *user) kubectlWorks(flags ...string) bool {
	return u.kubectl(append([]string{"get", "--raw", "/api"}, flags...)...).Code == 0
}

// runHint types the first hint of a report.
func (u *user) runHint() shell.Result {
	hint := expect.JSON[auditReport](u.t, u.audit("-o", "json")).Findings[0].Hint
	return u.sh(hint[max(strings.Index(hint, "kubectl "), 0):])
}

func tokenKubeconfig(server string, ca pki.Pair) string {
	return withUser(pki.Kubeconfig(server, ca, pki.Pair{}), "token: "+apiserver.AdminToken)
}

func serveTLS(t *testing.T, pair pki.Pair, handler http.Handler) string {
	certificate, err := tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
	expect.NoError(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// toAPI passes requests on to the real API server, as a load balancer that ends TLS does.
func toAPI() *httputil.ReverseProxy {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: api.Address})
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true} //nolint:gosec // the tests' own server
	return proxy
}

// asAdmin stands for a cluster that takes whatever credential it is shown.
func asAdmin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+apiserver.AdminToken)
		next.ServeHTTP(w, r)
	})
}

// entries writes the three lists of a kubeconfig.
type entries struct{ clusters, contexts, users string }

func (e *entries) cluster(name, address string, ca pki.Pair, more ...string) {
	e.clusters += fmt.Sprintf("- name: %s\n  cluster:\n    server: https://%s\n    certificate-authority-data: %s\n%s", name, address, encoded(ca.CertPEM), strings.Join(more, ""))
}

func (e *entries) user(name string, client pki.Pair) {
	e.users += fmt.Sprintf("- name: %s\n  user:\n    client-certificate-data: %s\n    client-key-data: %s\n", name, encoded(client.CertPEM), encoded(client.KeyPEM))
}

func (e *entries) context(name, cluster, user string) {
	e.contexts += fmt.Sprintf("- name: %s\n  context:\n    cluster: %s\n    user: %s\n", name, cluster, user)
}

func (e *entries) file(current string) string {
	return fmt.Sprintf("# mine\ncurrent-context: %s\nclusters:\n%scontexts:\n%susers:\n%s", current, e.clusters, e.contexts, e.users)
}

func savedVia(dest string) string {
	return fmt.Sprintf("    extensions: [{name: belay/bastion, extension: {version: 1, via: %q}}]\n", dest)
}
