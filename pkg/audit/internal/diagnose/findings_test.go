package diagnose

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

type row struct {
	// want lists each finding's severity and code, and says is in the last one's message.
	want, says string
	file       string
	changes    []change
}

func when(want, says string, changes ...change) row { return row{want, says, healthy, changes} }

// in replaces part of the row's kubeconfig.
func (r row) in(old, replacement string) row {
	r.file = strings.Replace(r.file, old, replacement, 1)
	return r
}

var (
	ca       = pair{}.issue("kubernetes", -900*day, 900*day)
	lapsedCA = pair{}.issue("kubernetes", -900*day, -day)
	otherCA  = pair{}.issue("corp", -900*day, 900*day)
	valid    = ca.issue("valid", -day, 364*day)
	expired  = ca.issue("expired", -365*day, -day)
	future   = ca.issue("future", time.Hour, day)

	offline = ends(evidence.NotAsked, nil)
	refused = ends(evidence.NotReached, errors.New("connection refused"))
	rejects = replies(http.StatusUnauthorized, "Status")
)

func fileRows() []row {
	orphan := evidence.InstallDir{HasAdmin: true, StateErr: fs.ErrNotExist}
	foreign := evidence.InstallDir{HasAdmin: true, AdminLoads: true, StateCAs: []*x509.Certificate{ca.Certificate}}
	spoiled := evidence.InstallDir{ShortLived: []*x509.Certificate{expired.Certificate}}
	return []row{
		when("error file-invalid", "it has tabs", doesNotLoad),
		when("error file-invalid", "refuses this context: no key", refusedByClientGo),
		when("error file-invalid", "not a URL").in("https://", "ftp://"),
		when("error file-invalid", "both a CA and", hasCA(certs.Encode(ca.Certificate)), insecure),
		when("error file-invalid", "line break", hasToken("a\nb")),
		when("error file-invalid", "plain HTTP", replies(http.StatusBadRequest, "")).in("https:", "http:"),
		when("error file-invalid", "names no cluster").in("cluster: k,", ""),
		when("warning file-skipped", "it is a pipe", wasSkipped),
		when("warning file-permissions", "read the credential", hasMode(0o644, true)),
		when("warning file-permissions", "change this file", hasMode(0o666, false)),
		when("", "", hasMode(0o644, false)),
		when("warning no-current-context", "needs --context").in("current-context: c", ""),
		when("error dangling-reference", `current-context is "gone"`).in("context: c", "context: gone"),
		when("error dangling-reference", `cluster "gone"`).in("cluster: k,", "cluster: gone,"),
		when("error dangling-reference", `user "gone"`, rejects).in("user: u", "user: gone"),
		when("warning dangling-reference", `user "gone"`).in("user: u", "user: gone"),
		when("error shadowed-entry", `the user "u"`, hidesOwnUser, rejects),
		when("warning shadowed-entry", `the user "u"`, hidesOwnUser),
		when("warning shadowed-entry", "has users twice").in("users:", "users: []\nusers:"),
		when("error stale-install-dir", "has outlived", inInstallDir(orphan), refused),
		when("error stale-install-dir", "another CA", inInstallDir(foreign), offline),
		when("error stale-install-dir", "short-lived", inInstallDir(spoiled), offline),
		when("", "", inInstallDir(orphan)),
	}
}

func serverRows() []row {
	noBastion := &model.BastionError{Err: errors.New("no login"), Hint: "ssh-add"}
	return []row{
		when("", ""),
		when("", "", offline),
		when("error bastion-failed", "no login", ends(evidence.NotReached, noBastion)),
		when("error unreachable", "connection refused", refused),
		when("error unreachable", "HTTP 502", replies(http.StatusBadGateway, "")),
		when("error ca-mismatch", "was rebuilt, or its CA was rotated", distrusts("other", expired, lapsedCA.Certificate)),
		when("error ca-mismatch", "inspects TLS", distrusts("api", valid, otherCA.Certificate)),
		when("error ca-mismatch", "does not vouch", distrusts("api", valid, ca.Certificate)),
		when("error ca-missing", "has no CA", distrusts("api", valid)),
		when("error ca-missing", "should be", distrusts("api", valid)).in("{server", "{Certificate_Authority: a, server"),
		when("error ca-missing", "cannot be read", cannotReadFiles).in("{server", "{certificate-authority: a, server"),
		when("error ca-invalid", "it is DER", hasCA(ca.Raw)),
		when("error ca-expired", "right key", distrusts("api", lapsedCA.issue("a", -day, day), lapsedCA.Certificate)),
		when("error ca-expired", "on 2020-05-31", hasCA(certs.Encode(lapsedCA.Certificate)), offline),
		when("error name-mismatch", `not valid for "other"`, distrusts("other", valid, ca.Certificate)),
		when("error server-cert-expired", "on 2020-05-31", distrusts("api", expired, ca.Certificate)),
		when("error clock-skew", "for another 1h0m0s", distrusts("api", future, ca.Certificate)),
		when("error clock-skew", "48h0m0s ahead", isBehindBy(-2*day), distrusts("api", expired, ca.Certificate)),
		when("warning clock-skew", "6m0s behind", isBehindBy(6*time.Minute)),
		when("", "", isBehindBy(4*time.Minute)),
		when("warning insecure-tls", "not checked", insecure),
	}
}

func credentialRows() []row {
	const endedIn1970 = "a.eyJleHAiOjF9.c"
	validPEM := certs.Encode(valid.Certificate)
	exited := errors.New("failed with exit status 3")
	return []row{
		when("error client-cert-rejected", "earlier CA", hasCertificate(valid), rejects),
		when("error client-cert-rejected", "gateway that ends TLS", hasCertificate(valid), ends(evidence.Alerted, nil)),
		when("error client-cert-expired", "Your CA is fine", hasCertificate(expired), rejects),
		when("error client-cert-expired", "on 2020-05-31", hasCertificate(expired), offline),
		when("error client-cert-expired, error unreachable", "refused", hasCertificate(expired), refused),
		when("warning client-cert-expired", "on 2020-05-31", hasCertificate(expired), hasToken("good")),
		when("error clock-skew", "client certificate is not valid", hasCertificate(future), rejects),
		when("warning client-cert-expiring", "on 2020-06-21", hasCertificate(ca.issue("a", -345*day, 20*day))),
		when("", "", hasCertificate(ca.issue("a", -time.Hour, 7*time.Hour))),
		when("error client-cert-invalid", "changed places", hasBrokenPair(valid.keyPEM(), validPEM)),
		when("error client-cert-invalid", "key is unreadable", hasBrokenPair(validPEM, []byte("junk"))),
		when("error client-cert-invalid", "passphrase", hasBrokenPair(validPEM, []byte("ENCRYPTED"))),
		when("error client-key-mismatch", "is not the one", hasBrokenPair(validPEM, ca.keyPEM())),
		when("error token-rejected", "was revoked", hasToken("hunter2"), rejects),
		when("error token-rejected", "placeholder", hasToken("REDACTED"), rejects),
		when("error token-expired", "on 1970-01-01", hasToken(endedIn1970), rejects),
		when("error credential-missing", "no credential", replies(http.StatusForbidden, "Status")),
		when("error credential-missing", "tokenFile names", cannotReadFiles).in("user: {}", "user: {tokenFile: a}"),
		when("error access-denied", "even the list", hasToken("good"), replies(http.StatusForbidden, "Status")),
		when("error plugin-unusable", "v1alpha1", hasPlugin("v1alpha1", true)),
		when("error plugin-unusable", "not installed", hasPlugin("v1", false)),
		when("error plugin-failed", "exit status 3", hasPlugin("v1", true), ends(evidence.PluginFailed, exited)),
		when("error plugin-failed", "cannot be used", hasPlugin("v1", true), ends(evidence.PluginGaveBadPair, nil)),
		when("warning plugin-not-run", "was not run", hasPlugin("v1", true), ends(evidence.PluginsOff, nil)),
		when("warning plugin-not-run", "kuberc", hasPlugin("v1", true), ends(evidence.PluginDenied, nil)),
		when("warning plugin-not-run", "terminal", hasPlugin("v1", true), ends(evidence.PluginNeedsTerminal, nil)),
		when("warning plugin-not-run", "must refresh", ends(evidence.PluginNeedsRefresh, nil)),
	}
}

func allRows() []row {
	return slices.Concat(fileRows(), serverRows(), credentialRows(), expiryRows(), causeRows(), balancerRows())
}

func (r row) findings(t *testing.T) []model.Finding {
	e := evidenceOf(t, r.file)
	for _, apply := range r.changes {
		apply(e)
	}
	var verdicts []*Verdict
	if e.Source.Config != nil && len(e.Source.Config.Contexts()) > 0 {
		verdicts = append(verdicts, Context(e))
	}
	return Report(e.Source, verdicts).Findings
}

func TestEvidenceGivesItsFindings(t *testing.T) {
	for _, r := range allRows() {
		t.Run(cmp.Or(r.want, "healthy"), func(t *testing.T) {
			var got []string
			var message string
			for _, finding := range r.findings(t) {
				got = append(got, fmt.Sprint(finding.Severity, " ", finding.Code))
				message = finding.Message
				if finding.Hint == "" {
					t.Errorf("%s has no hint", finding.Code)
				}
				if strings.Contains(message, "probably") {
					t.Errorf("%s guesses, where it should name each cause: %s", finding.Code, message)
				}
			}
			if strings.Join(got, ", ") != r.want || !strings.Contains(message, r.says) {
				t.Errorf("got %q, saying %q; want %q, saying %q", got, message, r.want, r.says)
			}
		})
	}
}

func TestEveryCodeHasARow(t *testing.T) {
	covered := map[model.Code]bool{}
	for _, r := range allRows() {
		for _, finding := range r.findings(t) {
			covered[finding.Code] = true
		}
	}
	declarations := regexp.MustCompile(`\bCode = "(.+?)"`).FindAllStringSubmatch(sourceOf(t, "../model"), -1)
	if len(declarations) < len(covered) {
		t.Fatalf("found only %d of the codes' declarations", len(declarations))
	}
	for _, declaration := range declarations {
		if !covered[model.Code(declaration[1])] {
			t.Errorf("no row gives %s", declaration[1])
		}
	}
}

func TestRulesTouchNoFileNetworkOrClock(t *testing.T) {
	impure := regexp.MustCompile(`\b(os|exec|namedfile|rest)\.[A-Z]\w+|\btime\.(Now|Since|Until)\b|\bcontext\.Context`)
	for _, folder := range []string{".", "../mend", "../evidence", "../identity", "../../../internal/tlsfault"} {
		for _, use := range impure.FindAllString(sourceOf(t, folder), -1) {
			t.Errorf("%s uses %s", folder, use)
		}
	}
}

// sourceOf gives a package's files, without its tests, as one text.
func sourceOf(t *testing.T, folder string) string {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") })
	if len(paths) == 0 {
		t.Fatalf("%s has no source", folder)
	}
	var text strings.Builder
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text.Write(content)
	}
	return text.String()
}
