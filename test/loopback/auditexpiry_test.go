//go:build loopback

package loopback

import (
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

type datedReport struct {
	Contexts []struct {
		Expires, Until time.Time
		LimitedBy      string
		Expiries       map[string]time.Time
	}
}

// withDaysLeft describes a certificate that is a year old.
func withDaysLeft(request pki.Request, days int) pki.Request {
	request.NotBefore = time.Now().AddDate(-1, 0, 0)
	request.NotAfter = time.Now().AddDate(0, 0, days)
	return request
}

func caWithDaysLeft(name string, days int) pki.Pair {
	return pki.Pair{}.Issue(withDaysLeft(pki.Request{Name: name, IsCA: true}, days))
}

func dayOf(pair pki.Pair) string { return pair.Certificate.NotAfter.Format(time.DateOnly) }

func TestUntilIsTheEarliestEndAndSaysWhich(t *testing.T) {
	u := newAuditor(t)
	ca := api.CA.Renew(withDaysLeft(pki.Request{Name: "kubernetes", IsCA: true}, 100))
	client := api.CA.Issue(withDaysLeft(person("jo"), 200))
	u.write(homeConfig, pki.Kubeconfig(api.URL(), ca, client))
	expect.OK(t, u.audit("--fail-on=warning"), "as jo  until "+dayOf(ca)+" (CA)")
	got := expect.JSON[datedReport](t, u.audit("-o", "json")).Contexts[0]
	expect.Equal(t, got.LimitedBy, "ca")
	expect.Equal(t, []time.Time{got.Until, got.Expiries["ca"]}, []time.Time{ca.Certificate.NotAfter, ca.Certificate.NotAfter})
	expect.Equal(t, []time.Time{got.Expires, got.Expiries["clientCertificate"]}, []time.Time{client.Certificate.NotAfter, client.Certificate.NotAfter})
	expect.Equal(t, got.Expiries["serverCertificate"].After(got.Expires), true)

	expect.Equal(t, u.findings("--warn-within=101d"), "warning ca-expiring")
	expect.Equal(t, u.findings("--warn-within=400d"), "warning client-cert-expiring, warning server-cert-expiring, warning ca-expiring")
	// The cluster has a longer certificate for the same key, and the hint's flags carry the notice to fix.
	expect.OK(t, u.audit("--warn-within=101d"), "kubeadm renews no CA")
	expect.OK(t, u.audit("fix", "--yes", "--context", currentContext, "--warn-within=101d", "--from", u.write("fresh", adminKubeconfig())))
	expect.Equal(t, u.read(homeConfig), pki.Kubeconfig(api.URL(), api.CA, client))
}

func TestServerWithTwoDaysLeftIsAWarningInItsDistributionsTerms(t *testing.T) {
	u := newAuditor(t)
	for name, remedy := range map[string]string{
		"kubernetes": "kubeadm certs renew all", "k3s-server-ca@1700000000": "k3s certificate rotate",
	} {
		ca := caWithDaysLeft(name, 3000)
		served := ca.Issue(withDaysLeft(pki.Request{Hosts: loopbackHosts}, 2))
		u.write(homeConfig, tokenKubeconfig(serveTLS(t, served, toAPI()), ca))
		expect.Exit(t, u.audit("--fail-on=expiring"), 1, "server-cert-expiring", dayOf(served), remedy)
		expect.OK(t, u.audit("--warn-within=1d"), "until "+dayOf(served), "(server certificate; the token has no date)")
	}
}

func TestRealTokenIsWarnedOfWithinTheNotice(t *testing.T) {
	u := newAuditor(t)
	accounts := api.Client.CoreV1().ServiceAccounts("default")
	account, err := accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "ci-"}}, metav1.CreateOptions{})
	expect.NoError(t, err)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(10 * 24 * 3600))}}
	token, err := accounts.CreateToken(t.Context(), account.Name, request, metav1.CreateOptions{})
	expect.NoError(t, err)
	u.write(homeConfig, withUser(adminKubeconfig(), "token: "+token.Status.Token))
	expect.OK(t, u.audit(), "until "+token.Status.ExpirationTimestamp.UTC().Format(time.DateOnly)+" (token)")
	expect.Equal(t, u.findings("--warn-within=30d"), "warning token-expiring")
	expect.Equal(t, u.findings("--warn-within=30d", "--offline"), "warning token-expiring")
}

func TestOfflineGateFailsOnlyOnWhatEnds(t *testing.T) {
	u := newAuditor(t)
	gate := []string{"--offline", "--warn-within=30d", "--fail-on=expiring", "team"}
	u.write("team/admin", adminKubeconfig())
	expect.OK(t, u.sh("chmod 644 team/admin"))
	expect.OK(t, u.audit(gate...), "unverified", "file-permissions")
	expect.OK(t, u.sh("chmod 600 team/admin"))
	expect.Exit(t, u.audit("--offline", "--fail-on=warning", "team"), 1)

	lasting, ending := caWithDaysLeft("kubernetes", 900), caWithDaysLeft("kubernetes", 29)
	jo := func(days int) pki.Pair { return lasting.Issue(withDaysLeft(person("jo"), days)) }
	for _, test := range []struct {
		ca, client pki.Pair
		status     int
		says       string
	}{
		{lasting, jo(31), 0, "unverified"},
		{lasting, jo(29), 1, "client-cert-expiring"},
		{lasting, jo(-1), 1, "client-cert-expired"},
		{ending, jo(31), 1, "ca-expiring"},
		{ending.Followed(lasting), jo(31), 0, "unverified"},
	} {
		u.write("team/jo", pki.Kubeconfig("https://"+closedPort, test.ca, test.client))
		expect.Exit(t, u.audit(gate...), test.status, test.says)
	}
}

func TestCAWithNoCommonNameIsKnownByItsSubject(t *testing.T) {
	u := newAuditor(t)
	talos := func(days int) pki.Pair {
		return pki.Pair{}.Issue(withDaysLeft(pki.Request{Groups: []string{"kubernetes"}, IsCA: true}, days))
	}
	ca := talos(5)
	url := serveTLS(t, ca.Issue(pki.Request{Hosts: loopbackHosts}), toAPI())
	u.write(homeConfig, tokenKubeconfig(url, ca))
	expect.Lacks(t, expect.OK(t, u.audit(), `Your CA "O=kubernetes" expires on `+dayOf(ca)), "kubeadm")
	u.write(homeConfig, tokenKubeconfig(url, talos(900)))
	expect.Exit(t, u.audit(), 1, `has the name of yours ("O=kubernetes") but another key`)
}

func TestCrossSignedCAEndsWithTheWayThatLastsLongest(t *testing.T) {
	u := newAuditor(t)
	old, next := caWithDaysLeft("k3s-server-ca@1", 900), caWithDaysLeft("k3s-server-ca@2", 3000)
	crossSigned := func(days int) pki.Pair {
		return old.CrossSign(next, withDaysLeft(pki.Request{Name: "k3s-server-ca@2", IsCA: true}, days))
	}
	leaf := next.Issue(pki.Request{Hosts: loopbackHosts})
	ending := serveTLS(t, leaf.Followed(crossSigned(5)), toAPI())
	ended := serveTLS(t, leaf.Followed(crossSigned(-1)), toAPI())
	misnamed := strings.Replace(tokenKubeconfig(ended, next), "    server:", "    tls-server-name: wrong\n    server:", 1)
	for _, test := range []struct {
		file   string
		status int
		says   []string
	}{
		{tokenKubeconfig(ending, old), 0, []string{"server-cert-expiring", `CA "k3s-server-ca@2" in the server's chain`, "take the new CA"}},
		{tokenKubeconfig(ending, old.Followed(next)), 0, []string{"✓", "until " + dayOf(leaf)}},
		{tokenKubeconfig(ended, next), 0, []string{"✓"}},
		{tokenKubeconfig(ended, old), 1, []string{"server-cert-expired", "in the server's chain"}},
		{misnamed, 1, []string{"name-mismatch", "tls-san"}},
	} {
		u.write(homeConfig, test.file)
		expect.Exit(t, u.audit(), test.status, test.says...)
		expect.Equal(t, u.kubectlWorks(), test.status == 0)
	}
}

func TestHalfDoneRotationIsNotTakenForARebuild(t *testing.T) {
	u := newAuditor(t)
	expect.NoError(t, publishCA())
	next := pki.NewCA("kubernetes")
	// This server has a certificate of the new CA, and the cluster still publishes the old one.
	u.write(homeConfig, tokenKubeconfig(serveTLS(t, next.Issue(pki.Request{Hosts: loopbackHosts}), toAPI()), api.CA))
	expect.Lacks(t, expect.Exit(t, u.audit(), 1, "ca-mismatch", "rotation of its CA is half done").Output, "rebuilt")
	expect.OK(t, u.audit("prune", "--ca-mismatch", "--yes"), "nothing to prune")

	// This file has both CAs and a certificate of the new one, which the server does not take yet.
	u.write(homeConfig, pki.Kubeconfig(api.URL(), api.CA.Followed(next), next.Issue(person("jo"))))
	expect.Exit(t, u.audit(), 1, "client-cert-rejected", "rotation that is half done")
}
