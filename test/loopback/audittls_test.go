//go:build loopback

package loopback

import (
	"net/http"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

func TestCheckAndAuditGiveOneCodeForOneTLSFault(t *testing.T) {
	t.Parallel()
	now := time.Now()
	lastYear := now.AddDate(-1, 0, 0)
	anHourAgo, inAnHour := now.Add(-time.Hour), now.Add(time.Hour)
	ca := pki.Pair{}.Issue(pki.Request{Name: "kubernetes", IsCA: true, NotBefore: lastYear})
	lapsedCA := ca.Renew(pki.Request{Name: "kubernetes", IsCA: true, NotBefore: lastYear, NotAfter: anHourAgo})
	futureCA := ca.Renew(pki.Request{Name: "kubernetes", IsCA: true, NotBefore: inAnHour})
	renamedCA := ca.Renew(pki.Request{Name: "renamed", IsCA: true})
	otherCA := pki.NewCA("kubernetes")
	good := pki.Request{Hosts: loopbackHosts}
	misnamed := pki.Request{Hosts: []string{"elsewhere"}}
	expired := pki.Request{Hosts: loopbackHosts, NotBefore: lastYear, NotAfter: anHourAgo}
	for name, test := range map[string]struct {
		trusted      pki.Pair
		served       pki.Request
		serverBehind time.Duration
		code         string
	}{
		"another CA":               {otherCA, good, 0, "ca-mismatch"},
		"another CA and name":      {otherCA, misnamed, 0, "ca-mismatch"},
		"another CA, and expired":  {otherCA, expired, 0, "ca-mismatch"},
		"the key, by another name": {renamedCA, good, 0, "ca-mismatch"},
		"no CA":                    {pki.Pair{}, good, 0, "ca-missing"},
		"no CA, and another name":  {pki.Pair{}, misnamed, 0, "ca-missing"},
		"CA that is no PEM":        {pki.Pair{CertPEM: []byte("junk")}, good, 0, "ca-invalid"},
		"expired CA":               {lapsedCA, good, 0, "ca-expired"},
		"CA from the future":       {futureCA, good, 0, "clock-skew"},
		"server from the future":   {ca, pki.Request{Hosts: loopbackHosts, NotBefore: inAnHour}, 0, "clock-skew"},
		"expired by this clock":    {ca, expired, 48 * time.Hour, "clock-skew"},
		"expired":                  {ca, expired, 0, "server-cert-expired"},
		"another name":             {ca, misnamed, 0, "name-mismatch"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newAuditor(t)
			url := serveTLS(t, ca.Issue(test.served), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Date", time.Now().Add(-test.serverBehind).UTC().Format(http.TimeFormat))
			}))
			u.write(homeConfig, tokenKubeconfig(url, test.trusted))
			expect.Equal(t, u.findings(), "error "+test.code)
			check := u.kubectl("bastion", "check", "--via", "none", "--ssh-timeout", "1m", "-o", "json")
			steps := expect.JSON[checkReport](t, check).Steps
			expect.Equal(t, steps[len(steps)-1].Code, test.code)
		})
	}
}
