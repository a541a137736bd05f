// Package probe asks an API server a few read-only questions, over the TLS set-up that kubectl would use.
package probe

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

// Server is an API server and the way to it.
type Server struct {
	// URL must hold no user name or password.
	URL    *url.URL
	Config *rest.Config
}

// ErrEndless is a reply that no API server would give to these questions.
var ErrEndless = errors.New("what answers there sends a reply that does not end")

// Greet sends no credential. It succeeds once the server has passed verification and answered in
// any way. It gives the server's clock, or the zero time.
func (s Server) Greet(ctx context.Context) (time.Time, error) {
	reply, err := s.AskAnonymously(ctx)
	return reply.Clock, err
}

// AskAnonymously is Greet, with all that it saw.
func (s Server) AskAnonymously(ctx context.Context) (Reply, error) {
	answer, err := s.send(ctx, rest.AnonymousClientConfig(s.Config), http.MethodGet, "version", nil)
	return answer.Reply, err
}

// LogIn sends the credential. /version would prove nothing, since it answers anyone.
func (s Server) LogIn(ctx context.Context) (Reply, error) {
	review := []byte(`{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`)
	answer, err := s.send(ctx, s.Config, http.MethodPost, "apis/authentication.k8s.io/v1/selfsubjectreviews", review)
	if err != nil || answer.User != "" || answer.Code == http.StatusUnauthorized || answer.LacksBackend() {
		return answer.Reply, err
	}
	// The review is absent before 1.28 and can be forbidden. This is what kubectl asks first.
	answer, err = s.send(ctx, s.Config, http.MethodGet, "api", nil)
	return answer.Reply, err
}

// Claims are what a server says of itself to anyone. They are evidence, never trust.
type Claims struct {
	Connection
	// Published are the CAs in kubeadm's cluster-info.
	Published []*x509.Certificate
	Clock     time.Time
}

// Claims verifies nothing and sends no credential.
func (s Server) Claims(ctx context.Context) Claims {
	config := rest.AnonymousClientConfig(s.Config)
	config.Insecure, config.CAData, config.CAFile = true, nil, ""
	answer, err := s.send(ctx, config, http.MethodGet, "api/v1/namespaces/kube-public/configmaps/cluster-info", nil)
	claims := Claims{Connection: answer.Connection, Clock: answer.Clock}
	var info struct{ Data map[string]string }
	if err != nil || json.Unmarshal(answer.body, &info) != nil {
		return claims
	}
	// The text is a stranger's, so it is searched, not parsed.
	for _, match := range publishedCA.FindAllStringSubmatch(info.Data["kubeconfig"], -1) {
		bundle, _ := base64.StdEncoding.DecodeString(match[1])
		claims.Published = append(claims.Published, certs.Parse(bundle)...)
	}
	return claims
}

var publishedCA = regexp.MustCompile(`certificate-authority-data"?:\s*"?([\w+/=]+)`)
