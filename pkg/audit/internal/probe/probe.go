// Package probe asks an API server a few read-only questions, over the TLS set-up that kubectl would use.
package probe

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

// maxReplySize is far above any reply that is asked for here.
const maxReplySize = 1 << 20

// Server is an API server and the way to it.
type Server struct {
	// URL must hold no user name or password.
	URL    *url.URL
	Config *rest.Config
}

// Reply is what the server said.
type Reply struct {
	Code int
	// Kind is empty unless the reply is a Kubernetes object.
	Kind string
	// Message is the server's reason for a refusal.
	Message string
	// User is who the server takes the caller for, where it says.
	User string
}

// Greet sends no credential. It succeeds once the server has passed verification and answered in any way.
func (s Server) Greet(ctx context.Context) error {
	_, _, err := s.send(ctx, rest.AnonymousClientConfig(s.Config), http.MethodGet, "version", nil)
	return err
}

// LogIn sends the credential. /version would prove nothing, since it answers anyone.
func (s Server) LogIn(ctx context.Context) (Reply, error) {
	review := []byte(`{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`)
	code, body, err := s.send(ctx, s.Config, http.MethodPost, "apis/authentication.k8s.io/v1/selfsubjectreviews", review)
	if reply := readReply(code, body); err != nil || reply.User != "" || code == http.StatusUnauthorized {
		return reply, err
	}
	// The review is absent before 1.28 and can be forbidden. This is what kubectl asks first.
	code, body, err = s.send(ctx, s.Config, http.MethodGet, "api", nil)
	return readReply(code, body), err
}

func readReply(code int, body []byte) Reply {
	var object struct {
		Kind, Message string
		Status        json.RawMessage
	}
	var review struct{ UserInfo struct{ Username string } }
	_ = json.Unmarshal(body, &object) // anything else leaves Kind empty
	_ = json.Unmarshal(object.Status, &review)
	return Reply{Code: code, Kind: object.Kind, Message: object.Message, User: review.UserInfo.Username}
}

// PublishedCAs gives the CAs in kubeadm's cluster-info, if anyone may read it. It verifies
// nothing and sends no credential: the result is evidence, never trust.
func (s Server) PublishedCAs(ctx context.Context) []*x509.Certificate {
	config := rest.AnonymousClientConfig(s.Config)
	config.Insecure, config.CAData, config.CAFile = true, nil, ""
	_, body, err := s.send(ctx, config, http.MethodGet, "api/v1/namespaces/kube-public/configmaps/cluster-info", nil)
	var info struct{ Data map[string]string }
	if err != nil || json.Unmarshal(body, &info) != nil {
		return nil
	}
	published, err := clientcmd.Load([]byte(info.Data["kubeconfig"]))
	if err != nil {
		return nil
	}
	var authorities []*x509.Certificate
	for _, cluster := range published.Clusters {
		authorities = append(authorities, certs.Parse(cluster.CertificateAuthorityData)...)
	}
	return authorities
}

// send follows no redirect, which could carry a token to another host.
func (s Server) send(ctx context.Context, config *rest.Config, method, path string, body []byte) (int, []byte, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return 0, nil, err
	}
	// client-go's own transport would be cached, with its connections, for the life of the process.
	direct := &http.Transport{TLSClientConfig: tlsConfig, DialContext: config.Dial, Proxy: config.Proxy, DisableKeepAlives: true}
	if direct.Proxy == nil {
		direct.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	defer direct.CloseIdleConnections()
	transport, err := rest.HTTPWrappersForConfig(config, direct)
	if err != nil {
		return 0, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplySize))
	return response.StatusCode, reply, err
}
