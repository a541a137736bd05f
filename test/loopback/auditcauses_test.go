//go:build loopback

package loopback

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

func TestRebuiltClusterShowsBothPinsAndDates(t *testing.T) {
	u := newAuditor(t)
	expect.NoError(t, publishCA())
	old := pki.Pair{}.Issue(pki.Request{Name: "kubernetes", IsCA: true, NotBefore: time.Date(2020, 3, 2, 0, 0, 0, 0, time.UTC)})
	u.write(homeConfig, pki.Kubeconfig(api.URL(), old, old.Issue(administrator)))
	expect.Exit(t, u.audit(), 1, "✗ "+currentContext+"  ca-mismatch  "+api.URL()+"  (~/.kube/config:4)",
		"yours  "+old.Pin()[:15]+"…  created 2020-03-02", "live   "+api.CA.Pin()[:15]+"…  created "+api.CA.Certificate.NotBefore.UTC().Format(time.DateOnly),
		"hint: kubectl kubeconfig-audit fix --context="+currentContext+" --from-host")
}

func TestExpiredCertificateGivesTheDateAndClearsTheCA(t *testing.T) {
	u := newAuditor(t)
	ended := time.Date(2021, 5, 6, 7, 8, 0, 0, time.UTC)
	u.write(homeConfig, pki.Kubeconfig(api.URL(), api.CA, api.CA.Issue(pki.Request{Name: "a", NotBefore: ended.AddDate(-1, 0, 0), NotAfter: ended})))
	expect.Exit(t, u.audit(), 1, "client-cert-expired", "2021-05-06 07:08 UTC", "Your CA is fine")
	expect.Equal(t, u.findings("--offline"), "error client-cert-expired")
}

func TestExpiryWarningScalesToTheLifetime(t *testing.T) {
	u := newAuditor(t)
	const day = 24 * time.Hour
	for _, test := range []struct {
		age, left time.Duration
		want      string
	}{
		{345 * day, 20 * day, "warning client-cert-expiring"}, {300 * day, 65 * day, ""},
		{time.Hour, 7 * time.Hour, ""}, {23 * time.Hour, time.Hour, "warning client-cert-expiring"},
	} {
		u.write(homeConfig, pki.Kubeconfig(api.URL(), api.CA, api.CA.Issue(pki.Request{Name: "a", NotBefore: time.Now().Add(-test.age), NotAfter: time.Now().Add(test.left)})))
		expect.Equal(t, u.findings(), test.want)
	}
}

func TestMoveToAPublicCAIsMendedByItsHint(t *testing.T) {
	u := newAuditor(t)
	public := pki.NewCA("Public Root")
	u = u.with("SSL_CERT_FILE=" + u.write("roots.pem", string(public.CertPEM)))
	u.write(homeConfig, tokenKubeconfig(serveTLS(t, public.Issue(pki.Request{Hosts: loopbackHosts}), toAPI()), pki.NewCA("cattle-ca")))
	expect.Exit(t, u.audit(), 1, "ca-mismatch", `"Public Root", which this machine trusts`, "drop the embedded CA")
	expect.OK(t, u.runHint())
	expect.Equal(t, u.kubectlWorks(), true)
	expect.Equal(t, u.findings(), "")
}

func TestInspectedTLSIsNamedAndNeitherRepairedNorPruned(t *testing.T) {
	u := newAuditor(t)
	url, sawCredential := impostor(t, pki.NewCA("Corp Inspection").Issue(pki.Request{Hosts: loopbackHosts}))
	file := pki.Kubeconfig(url, api.CA, api.Admin)
	u.write(homeConfig, file)
	expect.Exit(t, u.audit(), 1, "ca-mismatch", `"Corp Inspection"`, "inspects TLS")
	expect.Exit(t, u.audit("fix", "--yes", "--from", u.write("fresh", tokenKubeconfig(api.URL(), api.CA))), 1, "nothing was changed")
	expect.OK(t, u.audit("prune", "--yes", "--ca-mismatch", "--unreachable"), "may be an interception", "nothing to prune")
	expect.Equal(t, u.read(homeConfig), file)
	expect.Equal(t, sawCredential.Load(), false)
}

// This machine's clock cannot be set, so the server lives at another time.
func TestWrongClockIsGivenWithTheDifference(t *testing.T) {
	u := newAuditor(t)
	ca := pki.Pair{}.Issue(pki.Request{Name: "ca", IsCA: true, NotBefore: time.Now().AddDate(-1, 0, 0)})
	for _, test := range []struct {
		serverAhead, validFor time.Duration
		code                  int
		says                  string
	}{
		{5 * time.Hour, time.Hour, 1, "5h0m0s behind"}, {-72 * time.Hour, time.Hour, 1, "72h0m0s ahead of"}, {2 * time.Hour, 9 * time.Hour, 0, "2h0m0s behind"},
	} {
		proxy, there := toAPI(), time.Now().Add(test.serverAhead)
		proxy.ModifyResponse = func(r *http.Response) error {
			r.Header.Set("Date", time.Now().Add(test.serverAhead).UTC().Format(http.TimeFormat))
			return nil
		}
		serving := ca.Issue(pki.Request{Hosts: loopbackHosts, NotBefore: there.Add(-test.validFor), NotAfter: there.Add(test.validFor)})
		u.write(homeConfig, tokenKubeconfig(serveTLS(t, serving, proxy), ca))
		expect.Exit(t, u.audit(), test.code, "clock-skew", test.says)
		expect.Equal(t, u.kubectlWorks(), test.code == 0)
	}
}

func TestWrongNameListsThoseThatWouldWork(t *testing.T) {
	u := newAuditor(t)
	u.write(homeConfig, strings.Replace(adminKubeconfig(), "    server:", "    tls-server-name: wrong\n    server:", 1))
	expect.Exit(t, u.audit(), 1, "name-mismatch", "valid for  api.lab.internal, 127.0.0.1")
	expect.OK(t, u.runHint())
	expect.Equal(t, u.kubectlWorks(), true)
}

func TestEveryCertificateArrangementOfKubectlIsHealthy(t *testing.T) {
	u := newAuditor(t)
	root := pki.NewCA("root")
	middle := root.Issue(pki.Request{Name: "middle", IsCA: true})
	leaf, alone := middle.Issue(pki.Request{Hosts: loopbackHosts}), pki.Pair{}.Issue(pki.Request{Name: "self", Hosts: loopbackHosts})
	lapsed := root.Renew(pki.Request{Name: "root", IsCA: true, NotBefore: time.Now().AddDate(-2, 0, 0), NotAfter: time.Now().AddDate(-1, 0, 0)})
	chained, bare := serveTLS(t, leaf.Followed(middle), toAPI()), serveTLS(t, leaf, toAPI())
	var busy atomic.Int32
	for name, file := range map[string]string{
		"presented intermediate": tokenKubeconfig(chained, root),
		"trusted intermediate":   tokenKubeconfig(bare, middle),
		"pinned leaf":            tokenKubeconfig(bare, leaf),
		"self-signed":            tokenKubeconfig(serveTLS(t, alone, toAPI()), alone),
		"expired twin in bundle": tokenKubeconfig(chained, lapsed.Followed(root)),
		"path in the URL":        tokenKubeconfig(serveTLS(t, leaf, http.StripPrefix("/k8s/clusters/c-1", toAPI()))+"/k8s/clusters/c-1", middle),
		"proxy-url":              strings.Replace(adminKubeconfig(), "    server:", "    proxy-url: "+connectProxy(t)+"\n    server:", 1),
		"busy server": tokenKubeconfig(serveTLS(t, leaf, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("Retry-After", "1"); busy.Add(1)%2 == 1 {
				w.WriteHeader(http.StatusTooManyRequests)
			} else {
				toAPI().ServeHTTP(w, r)
			}
		})), middle),
	} {
		u.write(homeConfig, file)
		if !u.kubectlWorks() || u.findings() != "" {
			t.Errorf("%s: %s", name, u.audit())
		}
	}
}

// connectProxy leads to the API server, whatever it is asked for.
func connectProxy(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", api.Address)
		if err != nil {
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			_ = far.Close()
		}()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhatIsNotKubernetesIsNotHealthy(t *testing.T) {
	u := newUser(t)
	serving := api.CA.Issue(pki.Request{Hosts: loopbackHosts})
	for url, says := range map[string]string{
		"https://" + u.bastion.Address: "does not speak TLS",
		serveTLS(t, serving, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>It works</html>") })): "not as a working Kubernetes API",
		serveTLS(t, serving, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 4096))
			}
		})): "a reply that does not end",
	} {
		u.write(homeConfig, tokenKubeconfig(url, api.CA))
		code := "unreachable"
		if says == "does not speak TLS" {
			code = "tls-failed"
		}
		expect.Exit(t, u.audit(), 1, code, says)
		// What answers HTTP may be a load balancer before a live cluster.
		expect.Equal(t, strings.Contains(expect.OK(t, u.audit("prune", "--unreachable", "--dry-run")), "remove the context"), says == "does not speak TLS")
	}
}

func TestSameNameInTwoFilesIsTheRootCause(t *testing.T) {
	u := newAuditor(t)
	var first, second entries
	first.cluster("a", api.Address, api.CA)
	first.user("admin", pki.NewCA("other").Issue(pki.Request{Name: "admin"}))
	second.cluster("a", api.Address, api.CA)
	second.user("admin", api.Admin)
	second.context("b", "a", "admin")
	one, two := u.write("one", first.file("b")), u.write("two", second.file("b"))
	broken, working := u.with("KUBECONFIG="+one+":absent:"+two), u.with("KUBECONFIG="+two+":"+one)
	expect.Equal(t, broken.kubectlWorks(), false)
	expect.Equal(t, broken.findings(), "error shadowed-entry")
	expect.Exit(t, broken.audit(), 1, one+":10", two+":14", "client-cert-rejected")
	expect.Equal(t, working.kubectlWorks(), true)
	expect.Equal(t, working.findings(), "warning shadowed-entry")

	u.write(homeConfig, pki.FromEarlierCluster(api.URL())+adminKubeconfig())
	expect.Equal(t, u.kubectlWorks(), true)
	expect.OK(t, u.audit(), "shadowed-entry", "has users twice")
}

func TestOpenModesAreAWarningThatItsHintMends(t *testing.T) {
	u := newAuditor(t)
	u.write(homeConfig, adminKubeconfig())
	expect.OK(t, u.sh("chmod 644 .kube/config"))
	expect.Equal(t, u.findings(), "warning file-permissions")
	expect.Exit(t, u.audit("--fail-on", "warning"), 1, "0644")
	expect.OK(t, u.runHint())
	expect.OK(t, u.audit("--fail-on", "warning"))
}

func TestOfflineOpensNoConnectionAndNoAuditWrites(t *testing.T) {
	u := newAuditor(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	defer listener.Close()
	var e entries
	e.cluster("direct", listener.Addr().String(), api.CA)
	e.cluster("private", api.Address, api.CA, savedVia(listener.Addr().String()))
	e.user("u", api.Admin)
	e.context("a", "direct", "u")
	e.context("b", "private", "u")
	u.write(homeConfig, e.file("a"))
	u.write("live", adminKubeconfig())
	const listing = "find . -exec cksum {} + 2>&1 | sort"
	before := u.sh(listing).Output

	expect.OK(t, u.audit("--offline"), "? a  unverified", "2 contexts: 0 ok, 2 unverified")
	expect.Exit(t, u.audit("--offline", "--fail-on", "warning"), 1)
	expect.OK(t, u.audit("live"))
	expect.Equal(t, u.sh(listing).Output, before)
	// Connections are accepted in order, so the first must be this one.
	own, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	expect.NoError(t, err)
	defer own.Close()
	accepted, err := listener.Accept()
	expect.NoError(t, err)
	expect.Equal(t, accepted.RemoteAddr().String(), own.LocalAddr().String())
}

func TestAuditBlamesAGatewayOnlyAsFarAsTheAnswerShowsOne(t *testing.T) {
	u := newAuditor(t)
	// This is what an API server that admits no anonymous caller says, once a gateway has removed the token.
	unauthorized := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"kind": "Status", "message": "Unauthorized"}`, http.StatusUnauthorized)
	})
	gateway := serveTLS(t, api.CA.Issue(pki.Request{Hosts: loopbackHosts}), unauthorized)
	u.write(homeConfig, tokenKubeconfig(gateway, api.CA))
	expect.Exit(t, u.audit("-o", "json"), 1, "was revoked", "removes the Authorization header")

	u.write(homeConfig, withUser(adminKubeconfig(), "token: hunter2"))
	expect.Lacks(t, expect.Exit(t, u.audit("-o", "json"), 1, "was revoked").Output, "Authorization")

	u.write(homeConfig, pki.Kubeconfig(api.URL()+"/apis/absent/v1", api.CA, api.Admin))
	expect.Lacks(t, expect.Exit(t, u.audit("-o", "json"), 1, "404 page not found").Output, "gateway")
}
