package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"sync"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

// Stage is how far a connection got.
type Stage int

// The stages, in order.
const (
	// Dialling lasts until a proxy, if there is one, has opened the way to the server.
	Dialling Stage = iota
	// ProxyHandshake is the TLS of an https proxy.
	ProxyHandshake
	ServerHandshake
	Established
)

// Connection is what one connection showed of the server, however it ended.
type Connection struct {
	Stage Stage
	// Presented is the server's chain, leaf first. It is empty where that failed verification.
	Presented []*x509.Certificate
	// Verified runs from the leaf to a trusted CA, by the way that lasts longest. It is empty where nothing is checked.
	Verified []*x509.Certificate
	// AsksForCertificate is true of every API server that takes client certificates.
	AsksForCertificate bool
	// ClientCAs are the names of the CAs whose clients it asks for. An empty list says nothing.
	ClientCAs []string
}

// ProxyRefusal is a proxy's answer to CONNECT, where that is not 200.
type ProxyRefusal struct{ Code int }

func (r *ProxyRefusal) Error() string {
	return fmt.Sprintf("the proxy answered %d %s", r.Code, http.StatusText(r.Code))
}

func refuseUnlessOpened(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return &ProxyRefusal{response.StatusCode}
	}
	return nil
}

// watcher follows one connection. net/http may still call it after the request has ended.
type watcher struct {
	mutex sync.Mutex
	seen  Connection
	// proxyIsNext says that the next handshake is that of an https proxy.
	proxyIsNext bool
}

func (w *watcher) update(change func(*Connection)) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	change(&w.seen)
}

func (w *watcher) connection() Connection {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.seen
}

func (w *watcher) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		TLSHandshakeStart: func() { w.update(w.beginHandshake) },
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) {
			w.update(func(c *Connection) {
				if c.Stage == ProxyHandshake && err == nil {
					*c = Connection{Stage: Dialling}
				}
			})
		},
		GotConn: func(httptrace.GotConnInfo) { w.update(func(c *Connection) { c.Stage = Established }) },
	}
}

func (w *watcher) beginHandshake(c *Connection) {
	c.Stage = ServerHandshake
	if w.proxyIsNext {
		c.Stage = ProxyHandshake
		w.proxyIsNext = false
	}
}

// watch changes nothing that the handshake sends or accepts.
func (w *watcher) watch(config *tls.Config) {
	config.VerifyConnection = func(state tls.ConnectionState) error {
		w.update(func(c *Connection) {
			c.Presented = state.PeerCertificates
			c.Verified = longestLasting(state.VerifiedChains)
		})
		return nil
	}
	own := config.GetClientCertificate
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		w.update(func(c *Connection) {
			c.AsksForCertificate = true
			c.ClientCAs = namesOf(request.AcceptableCAs)
		})
		if own == nil {
			return new(tls.Certificate), nil
		}
		return own(request)
	}
}

// longestLasting chooses among the chains that a cross-signed CA or a bundle gives.
func longestLasting(chains [][]*x509.Certificate) []*x509.Certificate {
	if len(chains) == 0 {
		return nil
	}
	return slices.MaxFunc(chains, func(a, b []*x509.Certificate) int {
		return certs.FirstToEnd(a).NotAfter.Compare(certs.FirstToEnd(b).NotAfter)
	})
}

func namesOf(subjects [][]byte) []string {
	var names []string
	for _, subject := range subjects {
		var sequence pkix.RDNSequence
		_, _ = asn1.Unmarshal(subject, &sequence) // what cannot be read has no name
		var name pkix.Name
		name.FillFromRDNSequence(&sequence)
		names = append(names, certs.Name(name))
	}
	return names
}
