//go:build loopback

package loopback

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

type auditReport struct {
	Contexts []struct{ Name, File, Server, Status string }
	Findings []struct {
		Code, Severity, Context, File, Message, Hint string
		Line                                         int
	}
}

func encoded(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

// withUser replaces the fields of the kubeconfig's user.
func withUser(kubeconfig, fields string) string {
	head, _, _ := strings.Cut(kubeconfig, "  user:\n")
	return head + "  user: {" + fields + "}\n"
}

// withCA replaces the line of the kubeconfig's CA.
func withCA(kubeconfig, line string) string {
	return regexp.MustCompile(`certificate-authority-data: \S+`).ReplaceAllLiteralString(kubeconfig, line)
}

func TestAuditAgreesWithKubectlAndNamesOneCause(t *testing.T) {
	t.Parallel()
	good, old := adminKubeconfig(), pki.NewCA("kubernetes")
	past := pki.Request{Name: "kubernetes-admin", NotBefore: time.Now().AddDate(-2, 0, 0), NotAfter: time.Now().AddDate(-1, 0, 0)}
	expired := pki.Kubeconfig(api.URL(), api.CA, api.CA.Issue(past))
	wrongName := func(file string) string {
		return strings.Replace(file, "    server:", "    tls-server-name: wrong\n    server:", 1)
	}
	past.Name, past.IsCA = "kubernetes", true
	for name, test := range map[string]struct {
		file, finding string
		line          int
	}{
		"healthy":                 {file: good},
		"token":                   {file: withUser(good, "token: "+apiserver.AdminToken)},
		"CRLF":                    {file: strings.ReplaceAll(good, "\n", "\r\n")},
		"trailing slash":          {file: strings.Replace(good, api.URL(), api.URL()+"/", 1)},
		"rotation bundle":         {file: withCA(good, "certificate-authority-data: "+encoded(append(old.CertPEM, api.CA.CertPEM...)))},
		"user with no rights":     {file: pki.Kubeconfig(api.URL(), api.CA, api.CA.Issue(pki.Request{Name: "guest"}))},
		"expired with a token":    {expired + "    token: " + apiserver.AdminToken + "\n", "warning client-cert-expired", 17},
		"insecure":                {withCA(good, "insecure-skip-tls-verify: true"), "warning insecure-tls", 4},
		"rebuilt":                 {pki.FromEarlierCluster(api.URL()), "error ca-mismatch", 4},
		"rebuilt and wrong name":  {wrongName(pki.FromEarlierCluster(api.URL())), "error ca-mismatch", 4},
		"another CA":              {pki.Kubeconfig(api.URL(), pki.NewCA("corp"), api.Admin), "error ca-mismatch", 4},
		"new CA, old certificate": {pki.Kubeconfig(api.URL(), api.CA, old.Issue(pki.Request{Name: "admin"})), "error client-cert-rejected", 17},
		"expired":                 {expired, "error client-cert-expired", 17},
		"not yet valid":           {pki.Kubeconfig(api.URL(), api.CA, api.CA.Issue(pki.Request{Name: "a", NotBefore: time.Now().Add(time.Hour)})), "error clock-skew", 17},
		"wrong name":              {wrongName(good), "error name-mismatch", 5},
		"closed port":             {strings.Replace(good, api.Address, closedPort, 1), "error unreachable", 5},
		"no scheme":               {strings.Replace(good, "https://", "", 1), "error file-invalid", 5},
		"tabs":                    {strings.ReplaceAll(good, "\n    ", "\n\t"), "error file-invalid", 4},
		"login page":              {"<!DOCTYPE html>\n<html></html>\n", "error file-invalid", 1},
		"empty":                   {"", "error file-invalid", 0},
		"CA and insecure":         {strings.Replace(good, "    server:", "    insecure-skip-tls-verify: true\n    server:", 1), "error file-invalid", 5},
		"no CA":                   {withCA(good, ""), "error ca-missing", 3},
		"CA file with a tilde":    {withCA(good, "certificate-authority: ~/ca.crt"), "error ca-missing", 4},
		"CA encoded twice":        {withCA(good, "certificate-authority-data: "+encoded([]byte(encoded(api.CA.CertPEM)))), "error ca-invalid", 4},
		"expired CA":              {pki.Kubeconfig(api.URL(), api.CA.Renew(past), api.Admin), "error ca-expired", 4},
		"another key":             {strings.Replace(good, encoded(api.Admin.KeyPEM), encoded(old.KeyPEM), 1), "error client-key-mismatch", 18},
		"omitted key":             {strings.Replace(good, encoded(api.Admin.KeyPEM), "DATA+OMITTED", 1), "error client-cert-invalid", 18},
		"wrong token":             {withUser(good, "token: hunter2"), "error token-rejected", 16},
		"expired token":           {withUser(good, "token: hunter2.eyJleHAiOjF9.x"), "error token-expired", 16},
		"no credential":           {withUser(good, ""), "error credential-missing", 15},
		"may not impersonate":     {pki.Kubeconfig(api.URL(), api.CA, api.CA.Issue(pki.Request{Name: "guest"})) + "    as: root\n", "error access-denied", 19},
		"absent plugin":           {withUser(good, "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: absent}"), "error plugin-unusable", 16},
		"dangling user":           {strings.Replace(good, "- name: kubernetes-admin\n", "- name: admin\n", 1), "error dangling-reference", 10},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			file := u.write(".kube/config", test.file)
			result := u.kubectl("kubeconfig-audit", "--timeout", "1m", "-o", "json")
			var findings []string
			for _, f := range expect.JSON[auditReport](t, result).Findings {
				findings = append(findings, f.Severity+" "+f.Code)
				expect.Equal(t, fmt.Sprint(f.File, ":", f.Line, " ", f.Message != "" && f.Hint != ""), fmt.Sprint(file, ":", test.line, " true"))
			}
			expect.Equal(t, strings.Join(findings, ", "), test.finding)
			expect.Lacks(t, result.Output, "hunter2", apiserver.AdminToken, "LS0t")
			// With no server in the file, kubectl would try localhost:8080, which is not this test's.
			kubectl := u.with("KUBERNETES_MASTER="+closedPort).kubectl("get", "--raw", "/api")
			expect.Equal(t, result.Code, kubectl.Code)
			expect.Equal(t, u.read(".kube/config"), test.file)
		})
	}
}

func TestAuditAcceptsSeparateServingAndClientCAs(t *testing.T) {
	u := newUser(t)
	servingCA := pki.NewCA("serving")
	server, err := apiserver.Start(t.Context(), clusterBin, t.TempDir(), apiserver.Options{
		Serving: servingCA.Issue(pki.Request{Name: "api", Hosts: []string{"127.0.0.1"}}),
		Flags:   []string{"--anonymous-auth=false"},
	})
	expect.NoError(t, err)
	defer server.Stop()
	u.write(".kube/config", pki.Kubeconfig(server.URL(), servingCA, server.Admin))
	expect.OK(t, u.kubectl("kubeconfig-audit", "--timeout", "1m"), "✓ "+currentContext+"  "+server.URL()+"  as kubernetes-admin  until ")
	u.write(".kube/config", pki.Kubeconfig(server.URL(), servingCA, servingCA.Issue(pki.Request{Name: "admin"})))
	expect.Exit(t, u.kubectl("kubeconfig-audit", "--timeout", "1m"), 1, "client-cert-rejected")
}

// impostor is a TLS server that records whether it was ever shown a credential.
func impostor(t *testing.T, pair pki.Pair) (url string, sawCredential *atomic.Bool) {
	sawCredential = new(atomic.Bool)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || len(r.TLS.PeerCertificates) > 0 {
			sawCredential.Store(true)
		}
	}))
	certificate, err := tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
	expect.NoError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, sawCredential
}

func TestAuditSendsNoCredentialToAServerThatFailsVerification(t *testing.T) {
	u := newUser(t)
	here := []string{"127.0.0.1"}
	for code, pair := range map[string]pki.Pair{
		"ca-mismatch":         pki.NewCA("evil\x1b]0;title\a\u202e").Issue(pki.Request{Hosts: here}),
		"name-mismatch":       api.CA.Issue(pki.Request{Hosts: []string{"elsewhere"}}),
		"server-cert-expired": api.CA.Issue(pki.Request{Hosts: here, NotAfter: time.Now().Add(-time.Minute)}),
		"unreachable":         api.CA.Issue(pki.Request{Hosts: here}),
	} {
		url, sawCredential := impostor(t, pair)
		u.write(".kube/config", pki.Kubeconfig(strings.Replace(url, "//", "//me:hunter2@", 1), api.CA, api.Admin)+"    token: hunter2\n")
		expect.Lacks(t, expect.Exit(t, u.kubectl("kubeconfig-audit", "--timeout", "1m"), 1, code).Output, "hunter2", "\x1b", "\a", "\u202e")
		// The last passes verification, and is then found not to be Kubernetes.
		expect.Equal(t, sawCredential.Load(), code == "unreachable")
	}
}

func TestAuditRunsNoCredentialPlugin(t *testing.T) {
	u := newUser(t)
	u.write(".kube/config", withUser(adminKubeconfig(), "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: touch, args: [ran]}"))
	result := expect.Exit(t, u.audit("-o", "json"), 0)
	expect.Equal(t, expect.JSON[auditReport](t, result).Contexts[0].Status, "unverified")
	expect.Exit(t, u.audit("--fail-on", "warning"), 1, "plugin-not-run")
	expect.Lacks(t, expect.OK(t, u.sh("ls")), "ran")
}

func TestAuditTakesEachContextThroughItsOwnBastion(t *testing.T) {
	u := newUser(t)
	var clusters, contexts string
	for _, c := range []struct{ name, address, via string }{
		{"a", api.Address, "bastion"}, {"b", api.Address, "bastion"}, {"c", api.Address, closedPort},
		{"d", closedPort, "bastion"}, {"e", api.Address, "none"},
	} {
		clusters += fmt.Sprintf("- {name: %s, cluster: {server: 'https://%s', certificate-authority-data: %s, extensions: [{name: belay/bastion, extension: {version: 1, via: %q}}]}}\n",
			c.name, c.address, encoded(api.CA.CertPEM), c.via)
		contexts += fmt.Sprintf("- {name: %s, context: {cluster: %[1]s, user: u}}\n", c.name)
	}
	u.write(".kube/config", "clusters:\n"+clusters+"contexts:\n"+contexts+"users: [{name: u, user: {token: "+apiserver.AdminToken+"}}]\n")
	expect.Exit(t, u.kubectl("kubeconfig-audit", "--timeout", "1m"), 1,
		"✓ a ", "✓ b ", "✗ c  bastion-failed", "✗ d  unreachable", "✓ e ", `through the bastion "bastion"`, "5 contexts: 3 ok, 2 with an error")
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 1)
	expect.Lacks(t, expect.OK(t, u.audit("--context", "e")), "✓ a")
	expect.OK(t, u.audit("--fail-on", "never"))
}

func TestAuditReadsPathsAndStdin(t *testing.T) {
	u := newUser(t)
	u.write("old", pki.FromEarlierCluster(api.URL()))
	u.write("silent", strings.Replace(adminKubeconfig(), api.Address, silentAddress(t), 1))
	expect.Exit(t, u.sh("kubectl kubeconfig-audit --timeout=1m old - <.kube/config"), 1, `has the name of yours ("kubernetes") but another key`, "(old:4)", "✓ ", "(stdin)")
	expect.Exit(t, u.kubectl("kubeconfig-audit", "--timeout", "200ms", "silent"), 1, "unreachable", "no answer within 200ms")
	expect.Error(t, u.kubectl("kubeconfig-audit", "absent"), 2, `there is no file "absent"`, "--context")
}

func TestAuditShowsProgressOnATerminalOnly(t *testing.T) {
	u := newUser(t)
	expect.Exit(t, u.OnTerminal(t.Context(), "kubectl", "kubeconfig-audit", "--timeout=1m").Wait(), 0, "Checked 1 of 1")
	expect.Equal(t, expect.Exit(t, u.audit(), 0).Stderr, "")
}
