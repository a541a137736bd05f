//go:build loopback

package loopback

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/haproxy"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

func startHAProxy(t *testing.T, options haproxy.Options) *haproxy.Balancer {
	balancer, err := haproxy.Start(t.Context(), t.TempDir(), options)
	expect.NoError(t, err)
	t.Cleanup(balancer.Stop)
	return balancer
}

// answering has haproxy refuse every request with a body of its own, as a gateway does.
func answering(status int, body string) []string {
	rule := fmt.Sprintf("http-request return status %d content-type application/json string '%s'", status, body)
	return []string{"mode http", rule}
}

// These are Rancher's two answers to a token that has expired.
const (
	rancherRefusal = `clusters.management.cattle.io \"c-1\" is forbidden: User \"system:unauthenticated\" cannot get it`
	rancherProxy   = `{"Code":{"Code":"Forbidden","Status":403},"Message":"` + rancherRefusal + `","Cause":null}`
	rancherStatus  = `{"kind":"Status","apiVersion":"v1","message":"` + rancherRefusal + `","code":403}`
)

func TestLoadBalancerIsNamedWhereItIsTheCause(t *testing.T) {
	t.Parallel()
	expect.NoError(t, publishCA())
	corp := pki.NewCA("corp")
	own := api.CA.Issue(pki.Request{Hosts: loopbackHosts})
	up, down := []string{api.Address}, []string{closedPort}
	endsTLS := func(servers []string, lines ...string) haproxy.Options {
		return haproxy.Options{Servers: servers, EndsTLS: own, Lines: lines}
	}
	asksFor := func(ca pki.Pair, bind string) haproxy.Options {
		return haproxy.Options{Servers: up, EndsTLS: own, ClientCA: ca, Bind: bind}
	}
	noCipher := endsTLS(up)
	noCipher.Bind = "ssl-max-ver TLSv1.2 ciphers ECDHE-ECDSA-AES256-CCM"
	const certificate, token = false, true
	for name, test := range map[string]struct {
		balancer   haproxy.Options
		withToken  bool
		code, says string
	}{
		"passes TCP":           {haproxy.Options{Servers: up}, certificate, "", ""},
		"ends TLS, to a token": {endsTLS(up), token, "", ""},
		"ends TLS":             {endsTLS(up), certificate, "client-cert-dropped", "never asked for"},
		"asks, and drops it":   {asksFor(api.CA, "verify optional"), certificate, "client-cert-dropped", "never saw it"},
		"admits others": {
			asksFor(corp, "verify required ssl-max-ver TLSv1.2"), certificate, "client-cert-rejected",
			`gateway that ends TLS rejects your client certificate: it takes clients of "corp"`,
		},
		"insists on a certificate": {
			asksFor(api.CA, "verify required ssl-max-ver TLSv1.2"), token, "credential-missing", "insists on a client",
		},
		"has its own certificate": {
			haproxy.Options{Servers: up, EndsTLS: corp.Issue(pki.Request{Hosts: loopbackHosts})}, certificate,
			"ca-mismatch", "a load balancer ends TLS with a certificate of its own",
		},
		"shares no cipher":  {noCipher, certificate, "tls-failed", "refuses the handshake"},
		"TCP to nothing":    {haproxy.Options{Servers: down}, certificate, "tls-failed", "no API server behind it"},
		"TLS to nothing":    {endsTLS(down), certificate, "unreachable", "no API server behind it"},
		"HTTP to nothing":   {endsTLS(down, "mode http"), token, "unreachable", "503 Service Unavailable"},
		"denies":            {endsTLS(up, "mode http", "http-request deny"), token, "access-denied", "A gateway"},
		"Rancher's proxy":   {endsTLS(up, answering(403, rancherProxy)...), token, "token-rejected", "log in again"},
		"Rancher's Status":  {endsTLS(up, answering(403, rancherStatus)...), token, "token-rejected", "has expired"},
		"a 401 of its own":  {endsTLS(up, answering(401, `{"error":"no session"}`)...), token, "token-rejected", "no session"},
		"removes the token": {endsTLS(up, "mode http", "http-request del-header Authorization"), token, "token-rejected", "removes the Authorization"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newAuditor(t)
			url := startHAProxy(t, test.balancer).URL()
			file := pki.Kubeconfig(url, api.CA, api.Admin)
			if test.withToken {
				file = tokenKubeconfig(url, api.CA)
			}
			u.write(homeConfig, file)
			if test.code == "" {
				expect.Equal(t, u.findings(), "")
				expect.Equal(t, u.kubectlWorks(), true)
				return
			}
			result := expect.Exit(t, u.audit(), 1, "  "+test.code+"  ", test.says)
			expect.Lacks(t, result.Output, "probably", "earlier CA")
			// kubectl tries a connection that was closed ten more times, a second apart.
			if test.balancer.Servers[0] != closedPort {
				expect.Equal(t, u.kubectlWorks(), false)
			}
		})
	}
}

func TestFixBehindABalancerThatEndsTLSDoesNotHintItself(t *testing.T) {
	u := newAuditor(t)
	options := haproxy.Options{Servers: []string{api.Address}, EndsTLS: api.CA.Issue(pki.Request{Hosts: loopbackHosts})}
	file := pki.Kubeconfig(startHAProxy(t, options).URL(), api.CA, api.Admin)
	u.write(homeConfig, file)
	result := expect.Exit(t, u.audit("fix", "--yes", "--from", u.write("fresh", adminKubeconfig())), 1, "pass TCP through")
	expect.Lacks(t, result.Output, "kubeconfig-audit fix")
	expect.OK(t, u.audit("prune", "--yes", "--unreachable", "--ca-mismatch"), "nothing to prune")
	expect.Equal(t, u.read(homeConfig), file)
}

// behind gives a kubeconfig for a TCP balancer with the real API server, and another that has this certificate.
func behind(t *testing.T, other pki.Pair) string {
	second := strings.TrimPrefix(serveTLS(t, other, toAPI()), "https://")
	return tokenKubeconfig(startHAProxy(t, haproxy.Options{Servers: []string{api.Address, api.Address, second}}).URL(), api.CA)
}

func TestOneServerOfSeveralIsFound(t *testing.T) {
	u := newAuditor(t).underRace()
	cp3 := pki.Request{Hosts: []string{"cp3", "127.0.0.1"}, NotBefore: time.Now().AddDate(-1, 0, 0)}
	u.write(homeConfig, behind(t, api.CA.Issue(cp3)))
	expect.Equal(t, u.findings(), "")

	cp3.NotAfter = time.Now().Add(48 * time.Hour)
	u.write(homeConfig, behind(t, api.CA.Issue(cp3)))
	expect.OK(t, u.audit(), "server-cert-expiring", `"cp3"`, "one of 2")

	cp3.NotAfter = time.Now().Add(-time.Hour)
	u.write(homeConfig, behind(t, api.CA.Issue(cp3)))
	expect.Exit(t, u.audit(), 1, "  servers-differ  ", "server-cert-expired", `"cp3"`, "kubeadm certs renew")

	oneDown := startHAProxy(t, haproxy.Options{Servers: []string{closedPort, api.Address, api.Address}})
	u.write(homeConfig, tokenKubeconfig(oneDown.URL(), api.CA))
	expect.OK(t, u.audit(), "! "+currentContext+"  servers-differ", "a server that is down")
}

func TestRotationThatOneServerHasMadeIsMendedByBothCAs(t *testing.T) {
	u := newAuditor(t)
	next := pki.NewCA("kubernetes")
	file := behind(t, next.Issue(pki.Request{Hosts: loopbackHosts}))
	u.write(homeConfig, file)
	expect.Exit(t, u.audit(), 1, "  servers-differ  ", "ca-mismatch", "rotation of the CA is half done")
	expect.OK(t, u.audit("prune", "--yes", "--ca-mismatch"), "nothing to prune")

	onlyNext := u.audit("fix", "--yes", "--from", u.write("next", tokenKubeconfig(api.URL(), next)))
	expect.Lacks(t, expect.Exit(t, onlyNext, 1, "fails too, with servers-differ").Output, "kubeconfig-audit fix")
	expect.OK(t, u.audit("fix", "--yes", "--from", u.write("both", tokenKubeconfig(api.URL(), api.CA.Followed(next)))))
	expect.Equal(t, u.findings(), "")
}

func TestAPIServerThatTakesOtherClientsIsFoundBehindABalancer(t *testing.T) {
	if os.Getenv("BELAY_TEST_FULL") == "" {
		t.Skip("it starts a second API server, so it is for make test-full")
	}
	u := newAuditor(t)
	rotated, err := apiserver.Start(t.Context(), clusterBin, t.TempDir(), apiserver.Options{
		Serving: api.CA.Issue(pki.Request{Name: "cp2", Hosts: loopbackHosts}),
	})
	expect.NoError(t, err)
	defer rotated.Stop()
	balancer := startHAProxy(t, haproxy.Options{Servers: []string{api.Address, rotated.Address}})
	u.write(homeConfig, pki.Kubeconfig(balancer.URL(), api.CA, api.Admin))
	expect.Exit(t, u.audit(), 1, "  servers-differ  ", "client-cert-rejected", "same client CAs")
}

func TestProxyIsNamedWithWhereItComesFrom(t *testing.T) {
	u := newAuditor(t)
	refusing := func(status int) string {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(proxy.Close)
		return proxy.URL
	}
	// Go sends no loopback address to a proxy. This name goes to the proxy alone, and is never looked up.
	u.write(homeConfig, strings.Replace(adminKubeconfig(), api.Address, "api.lab.internal:6443", 1))
	expect.OK(t, u.with("HTTPS_PROXY="+connectProxy(t)).audit(), "✓")
	forbids := refusing(http.StatusForbidden)
	for variable, says := range map[string]string{
		"HTTPS_PROXY=" + forbids:                                forbids + " (from $HTTPS_PROXY), which refuses",
		"https_proxy=" + refusing(http.StatusBadGateway):        "(from $https_proxy), which cannot reach it",
		"HTTPS_PROXY=" + refusing(http.StatusProxyAuthRequired): "wants a login",
		"HTTPS_PROXY=http://me:hunter2@" + closedPort:           "http://" + closedPort + " (from $HTTPS_PROXY), which fails",
		"HTTPS_PROXY=socks5://" + closedPort:                    "socks5://" + closedPort,
	} {
		expect.Exit(t, u.with(variable).audit(), 1, "  unreachable  ", says, "export NO_PROXY=", ",api.lab.internal")
	}
	hint := expect.JSON[auditReport](t, u.with("HTTPS_PROXY="+forbids).audit("-o", "json")).Findings[0].Hint
	_, export, _ := strings.Cut(hint, "NO_PROXY: ")
	expect.Equal(t, expect.OK(t, u.with("no_proxy=.corp").sh(export+`; echo "$NO_PROXY"`)), ".corp,api.lab.internal")

	throughOwn := func(proxy string) string {
		return strings.Replace(adminKubeconfig(), "    server:", "    proxy-url: "+proxy+"\n    server:", 1)
	}
	u.write(homeConfig, throughOwn(serveTLS(t, pki.NewCA("corp").Issue(pki.Request{Hosts: loopbackHosts}), nil)))
	expect.Exit(t, u.audit(), 1, "  tls-failed  ", "(from proxy-url), which fails in its own TLS")
	u.write(homeConfig, throughOwn(forbids))
	expect.OK(t, u.runHint())
	expect.Equal(t, u.kubectlWorks(), true)
}
