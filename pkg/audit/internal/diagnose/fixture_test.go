package diagnose

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// now is every row's time. It is long past, so a rule that looked at the real clock would fail.
var now = time.Date(2020, 6, 1, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

const healthy = `current-context: c
clusters: [{name: k, cluster: {server: "https://api:6443"}}]
contexts: [{name: c, context: {cluster: k, user: u}}]
users: [{name: u, user: {}}]
`

type pair struct {
	*x509.Certificate
	key ed25519.PrivateKey
}

// issue signs a certificate for the host "api", valid over that span around now. The zero pair makes a CA.
func (p pair) issue(name string, from, until time.Duration) pair {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		DNSNames:              []string{"api"},
		NotBefore:             now.Add(from),
		NotAfter:              now.Add(until),
		IsCA:                  p.key == nil,
		BasicConstraintsValid: true,
	}
	if p.key == nil {
		p = pair{template, private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, p.Certificate, public, p.key)
	if err != nil {
		panic(err)
	}
	certificate, _ := x509.ParseCertificate(der)
	return pair{certificate, private}
}

func (p pair) keyPEM() []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(p.key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// change is one way in which a row's evidence differs from that of a context that works.
type change func(*evidence.Context)

func evidenceOf(t *testing.T, file string) *evidence.Context {
	config, err := kubeconfig.Read("config", strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	source := &evidence.Source{Config: config, Files: []string{"config"}, Shadows: config.Shadows(), Now: now}
	e := &evidence.Context{Source: source, Name: "c", Clock: tlsfault.Clock{Now: now}}
	e.Target, err = config.Select(clientcmd.ConfigOverrides{CurrentContext: "c"})
	if err == nil {
		e.URL, _ = e.Target.Server()
		replies(http.StatusCreated, "SelfSubjectReview")(e)
	}
	return e
}

// api is a connection to an API server, which asks for a client certificate.
var api = probe.Connection{Stage: probe.Established, AsksForCertificate: true}

func replied(code int, kind string) evidence.Attempt {
	return evidence.Attempt{Outcome: evidence.Replied, Reply: probe.Reply{Connection: api, Code: code, Kind: kind}}
}

func failed(outcome evidence.Outcome, stage probe.Stage, err error) evidence.Attempt {
	return evidence.Attempt{Outcome: outcome, Err: err, Reply: probe.Reply{Connection: probe.Connection{Stage: stage}}}
}

func distrusted(name string, served pair, cas ...*x509.Certificate) evidence.Attempt {
	handshake := tlsfault.Handshake{Presented: []*x509.Certificate{served.Certificate}, CAs: cas, Name: name}
	return evidence.Attempt{Outcome: evidence.Distrusted, Handshake: handshake}
}

func greeted(chain ...*x509.Certificate) evidence.Attempt {
	attempt := replied(http.StatusOK, "")
	attempt.Outcome = evidence.Greeted
	attempt.Reply.Presented = chain[:1]
	attempt.Reply.Verified = chain
	return attempt
}

func replies(code int, kind string) change {
	return func(e *evidence.Context) { e.Live = evidence.Live{Attempt: replied(code, kind), Trusted: true} }
}

func ends(outcome evidence.Outcome, err error) change { return endsAt(outcome, probe.Dialling, err) }

func endsAt(outcome evidence.Outcome, stage probe.Stage, err error) change {
	return func(e *evidence.Context) { e.Live = evidence.Live{Attempt: failed(outcome, stage, err)} }
}

func distrusts(name string, served pair, cas ...*x509.Certificate) change {
	return func(e *evidence.Context) {
		e.Live = evidence.Live{Attempt: distrusted(name, served, cas...)}
		e.Live.Handshake.Clock = e.Clock
	}
}

func serves(chain ...*x509.Certificate) change {
	return func(e *evidence.Context) { e.Live.Reply.Connection = greeted(chain...).Reply.Connection }
}

func says(message string) change {
	return func(e *evidence.Context) { e.Live.Reply.Message = message }
}

func asksFor(names ...string) change {
	return func(e *evidence.Context) { e.Live.Reply.ClientCAs = names }
}

func asksForNoCertificate(e *evidence.Context) { e.Live.Reply.AsksForCertificate = false }

func publishes(cas ...*x509.Certificate) change {
	return func(e *evidence.Context) { e.Live.Handshake.Published = cas }
}

func greetings(attempts ...evidence.Attempt) change {
	return func(e *evidence.Context) { e.Live.Greetings = attempts }
}

func logins(attempts ...evidence.Attempt) change {
	return func(e *evidence.Context) { e.Live.Logins = attempts }
}

func behindProxy(e *evidence.Context) {
	e.Live.Proxy = &evidence.Proxy{URL: "http://corp:3128", Variable: "HTTPS_PROXY"}
}

func warnsWithin(notice time.Duration) change {
	return func(e *evidence.Context) { e.Source.WarnWithin = notice }
}

// jwt is valid over that span around now.
func jwt(from, until time.Duration) string {
	claims := fmt.Sprintf(`{"iat": %d, "exp": %d}`, now.Add(from).Unix(), now.Add(until).Unix())
	return "a." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c"
}

func hasCertificate(client pair) change {
	return func(e *evidence.Context) { e.Credential.Certificate = client.Certificate }
}

func hasBrokenPair(certPEM, keyPEM []byte) change {
	return func(e *evidence.Context) { e.Credential = evidence.Credential{CertPEM: certPEM, KeyPEM: keyPEM} }
}

func hasToken(bearer string) change {
	return func(e *evidence.Context) { e.Credential.Token = bearer }
}

func hasCA(bundle []byte) change {
	return func(e *evidence.Context) { e.CA = bundle }
}

func hasPlugin(version string, installed bool) change {
	return func(e *evidence.Context) {
		plugin := &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/" + version, Command: "login"}
		e.Credential = evidence.Credential{Exec: plugin, UsesExec: true, ExecInstalled: installed}
	}
}

func isBehindBy(skew time.Duration) change {
	return func(e *evidence.Context) { e.Clock.Skew = skew }
}

func hasMode(mode fs.FileMode, holdsSecret bool) change {
	return func(e *evidence.Context) {
		e.Source.Modes = []evidence.Mode{{Path: "config", Mode: mode, HoldsSecret: holdsSecret}}
	}
}

func inInstallDir(dir evidence.InstallDir) change {
	return func(e *evidence.Context) { e.Source.InstallDir = &dir }
}

func insecure(e *evidence.Context) { e.Insecure = true }

func cannotReadFiles(e *evidence.Context) {
	missing := evidence.File{Err: fs.ErrNotExist}
	e.Files = map[string]evidence.File{}
	for _, path := range []string{e.Target.Cluster.CertificateAuthority, e.Target.User.TokenFile} {
		if path != "" {
			e.Files[path] = missing
		}
	}
}

func hidesOwnUser(e *evidence.Context) {
	hidden := kubeconfig.Position{File: "config"}
	e.Source.Shadows = []kubeconfig.Shadow{{Kind: kubeconfig.KindUser, Name: "u", Hidden: hidden}}
}

func refusedByClientGo(e *evidence.Context) {
	e.ConfigErr = errors.New("invalid configuration: no key")
}

func doesNotLoad(e *evidence.Context) {
	e.Source = &evidence.Source{Invalid: &kubeconfig.InvalidError{Reason: "it has tabs"}}
}

func wasSkipped(e *evidence.Context) {
	e.Source = &evidence.Source{Skipped: &evidence.Skipped{Path: "pipe", Err: errors.New("it is a pipe")}}
}
