package diagnose

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
)

var (
	endingCA = pair{}.issue("kubernetes", -900*day, 20*day)
	newerCA  = pair{}.issue("kubernetes", -time.Hour, 900*day)
	ending   = ca.issue("ending", -363*day, 2*day)
)

func expiryRows() []row {
	return []row{
		when("", "", serves(valid.Certificate, ca.Certificate)),
		when("warning server-cert-expiring", "on 2020-06-03", serves(ending.Certificate, ca.Certificate)),
		when("warning server-cert-expiring", "on 2020-06-03", serves(ending.Certificate)),
		when("", "", serves(ending.Certificate, ca.Certificate), warnsWithin(day)),
		when("warning server-cert-expiring", "on 2021-05-31", serves(valid.Certificate, ca.Certificate), warnsWithin(400*day)),
		when("warning ca-expiring", "Your CA", hasCA(certs.Encode(endingCA.Certificate)), offline),
		when("warning ca-expiring", "This machine's root", serves(valid.Certificate, endingCA.Certificate)),
		// The bundle has a CA that is about to end, but the server does not need it.
		when("", "", hasCA(certs.Encode(endingCA.Certificate)), serves(valid.Certificate, ca.Certificate)),
		when("warning token-expiring", "on 2020-06-03", hasToken(jwt(-28*day, 2*day))),
		when("", "", hasToken(jwt(-time.Hour, time.Hour))),
		when("warning token-expiring", "13:00", hasToken(jwt(-time.Hour, time.Hour)), warnsWithin(day)),
		when("warning token-expired", "on 2020-05-31", hasCertificate(valid), hasToken(jwt(-2*day, -day))),
		when("", "", hasPlugin("v1", true), hasToken(jwt(-time.Hour, time.Minute)), warnsWithin(day)),
		when("warning plugin-not-run, warning server-cert-expiring", "on 2020-06-03", hasPlugin("v1", true),
			ends(evidence.PluginsOff, nil), greetings(greeted(ending.Certificate, ca.Certificate))),
	}
}

func causeRows() []row {
	const anonymousRefusal = `forbidden: User "system:anonymous" cannot get path "/api"`
	forbids := replies(http.StatusForbidden, "Status")
	inHandshake := func(err error) change { return endsAt(evidence.NotReached, probe.ServerHandshake, err) }
	alert := &net.OpError{Op: "remote error", Err: errors.New("tls: protocol version not supported")}
	hungUp := endsAt(evidence.NotReached, probe.Established, fmt.Errorf("%w (%w)", probe.ErrHungUp, io.EOF))
	fromOlderCA := lapsedCA.issue("old", -day, 300*day)
	return []row{
		when("error tls-failed", "does not speak TLS", inHandshake(tls.RecordHeaderError{})),
		when("error tls-failed", "protocol version", inHandshake(alert)),
		when("error tls-failed", "closes the connection at once", inHandshake(io.EOF)),
		when("error tls-failed", "negative serial", inHandshake(errors.New("x509: negative serial number"))),
		when("error unreachable", "though it takes the connection", inHandshake(context.DeadlineExceeded)),
		when("error unreachable", "no API server behind it", hungUp),
		when("error unreachable", "$HTTPS_PROXY), which refuses", ends(evidence.NotReached, &probe.ProxyRefusal{Code: 403}), behindProxy),
		when("error unreachable", "still waiting for the server", ends(evidence.NotReached, context.DeadlineExceeded), behindProxy),
		when("error unreachable", "a fault of its own", replies(http.StatusInternalServerError, "Status")),
		when("error access-denied", "A gateway", hasToken("good"), replies(http.StatusForbidden, "")),
		when("error token-rejected", "has expired or", hasToken("old"), replies(http.StatusForbidden, ""), says(`User "system:unauthenticated" cannot`)),
		when("error token-rejected", "Authorization header", hasToken("good"), forbids, says(anonymousRefusal)),
		when("error token-rejected", "has not expired", hasToken(jwt(-day, day)), rejects),
		when("error token-rejected", "does not know this identity", hasPlugin("v1", true), hasToken("fresh"), rejects),
		when("error credential-missing", "insists", hasToken("good"), ends(evidence.Alerted, nil)),
		when("error client-cert-dropped", "never asked for", hasCertificate(valid), rejects, asksForNoCertificate),
		when("error client-cert-dropped", "never asked for", hasCertificate(expired), rejects, asksForNoCertificate),
		when("error client-cert-dropped", "never saw it", hasCertificate(valid), forbids, says(anonymousRefusal)),
		when("error client-cert-rejected", "no common name", hasCertificate(ca.issue("", -day, day)), forbids, says(anonymousRefusal)),
		when("error client-cert-rejected", `takes clients of "corp"`, hasCertificate(valid), rejects, asksFor("corp")),
		when("error client-cert-rejected", "does not pass it on, or", hasCertificate(valid), rejects, serves(valid.Certificate, ca.Certificate)),
		when("error client-cert-rejected", "but another key", hasCertificate(fromOlderCA), rejects, serves(valid.Certificate, ca.Certificate)),
		when("error client-cert-rejected", "half done", hasCA(certs.Encode(lapsedCA.Certificate)), hasCertificate(fromOlderCA),
			rejects, serves(valid.Certificate, ca.Certificate)),
		when("error ca-mismatch", "Yours is the newer", distrusts("api", valid, newerCA.Certificate)),
		when("error ca-mismatch", "also publishes yours", distrusts("api", valid, endingCA.Certificate), publishes(endingCA.Certificate, ca.Certificate)),
		when("error ca-mismatch", "two CAs of that name", distrusts("api", valid, endingCA.Certificate),
			func(e *evidence.Context) {
				e.Live.Handshake.ClientCAs = []string{"kubernetes", "front-proxy-ca", "kubernetes"}
			}),
		when("error file-invalid", "is empty").in(healthy, "kind: Config\napiVersion: v1\nclusters:\ncontexts:\n"),
		when("error file-invalid", "were removed, or").in(healthy, "clusters: [{name: k, cluster: {}}]\n"),
	}
}

func balancerRows() []row {
	sound := greeted(valid.Certificate, ca.Certificate)
	lapsed := distrusted("api", expired, ca.Certificate)
	down := failed(evidence.NotReached, probe.ServerHandshake, io.EOF)
	isDown := endsAt(evidence.NotReached, probe.ServerHandshake, io.EOF)
	accepted, rejected := replied(http.StatusCreated, "SelfSubjectReview"), replied(http.StatusUnauthorized, "Status")
	return []row{
		when("", "", greetings(sound, sound), logins(accepted, accepted)),
		when("error servers-differ", "Several servers answer", greetings(sound, lapsed, sound)),
		when("error servers-differ", "authentication fails at times", hasToken("a"), logins(accepted, rejected)),
		when("warning servers-differ", "1 of 3 connections", greetings(sound, down, sound)),
		when("error servers-differ", "1 of 2 connections", isDown, greetings(down, sound)),
		when("error server-cert-expired", "on 2020-05-31", isDown, greetings(down, lapsed)),
		when("error token-rejected", "revoked", hasToken("a"), rejects, greetings(sound, down), logins(rejected, down)),
		when("warning server-cert-expiring", "on 2020-06-03", greetings(sound, greeted(ending.Certificate, ca.Certificate))),
	}
}

func TestHintsFitTheDistributionThatTheCAShows(t *testing.T) {
	for name, remedies := range map[string][2]string{
		"kubernetes":                {"kubeadm certs renew all", "kubeadm renews no CA"},
		"k3s-server-ca@1700000000":  {"stop k3s && k3s certificate rotate", "k3s certificate rotate-ca"},
		"rke2-server-ca@1700000000": {"stop rke2-server && rke2 certificate rotate", "rke2 certificate rotate-ca"},
		"kubernetes-ca":             {"restart k0scontroller", "k0s renews no CA"},
		"10.152.183.1":              {"refresh-certs --cert server.crt", "refresh-certs --cert ca.crt"},
		"corp":                      {"have the certificate issued again", "have the cluster's CA renewed"},
	} {
		own := pair{}.issue(name, -900*day, day)
		served := own.issue("api", -363*day, day)
		findings := when("", "", hasCA(certs.Encode(own.Certificate)), serves(served.Certificate, own.Certificate)).findings(t)
		for i, remedy := range remedies {
			hint := findings[i].Hint
			if !strings.Contains(hint, remedy) || strings.Contains(hint, "kubeadm") != (name == "kubernetes") {
				t.Errorf("%s under the CA %s: %s", findings[i].Code, name, hint)
			}
		}
	}
}
