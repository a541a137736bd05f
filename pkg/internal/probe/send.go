package probe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/internal/cause"
)

const (
	// maxReplySize is far above any reply that is asked for here.
	maxReplySize = 256 << 10
	// busyPause is how long a server that sheds load is left alone.
	busyPause = 250 * time.Millisecond
)

type answer struct {
	Reply
	body []byte
}

// Proxy gives the one that stands before the server, or nil.
func (s Server) Proxy() *url.URL {
	proxy, _ := proxyOf(s.Config)(&http.Request{URL: s.URL}) // a request would fail with the same error
	return proxy
}

func proxyOf(config *rest.Config) func(*http.Request) (*url.URL, error) {
	if config.Proxy != nil {
		return config.Proxy
	}
	return utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
}

// send asks a busy server again, as kubectl does, for as long as the context allows.
func (s Server) send(ctx context.Context, config *rest.Config, method, path string, body []byte) (answer, error) {
	for {
		got, err := s.sendOnce(ctx, config, method, path, body)
		if err != nil || got.Code != http.StatusTooManyRequests {
			return got, err
		}
		if deadline, bounded := ctx.Deadline(); !bounded || time.Until(deadline) < 2*busyPause {
			return got, nil
		}
		select {
		case <-time.After(busyPause):
		case <-ctx.Done():
			return got, nil
		}
	}
}

// sendOnce follows no redirect, which could carry a token to another host.
func (s Server) sendOnce(ctx context.Context, config *rest.Config, method, path string, body []byte) (answer, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return answer{}, err
	}
	if tlsConfig == nil {
		tlsConfig = new(tls.Config)
	}
	proxy := s.Proxy()
	watcher := &watcher{proxyIsNext: proxy != nil && proxy.Scheme == "https"}
	watcher.watch(tlsConfig)
	// client-go's own transport would be cached, with its connections, for the life of the process.
	direct := &http.Transport{
		DialContext:            closingDialer(ctx, config.Dial),
		TLSClientConfig:        tlsConfig,
		Proxy:                  proxyOf(config),
		OnProxyConnectResponse: refuseUnlessOpened,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxReplySize,
	}
	defer direct.CloseIdleConnections()
	transport, err := rest.HTTPWrappersForConfig(config, direct)
	if err != nil {
		return answer{}, err
	}
	traced := httptrace.WithClientTrace(ctx, watcher.trace())
	request, err := http.NewRequestWithContext(traced, method, s.URL.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	got, err := exchange(transport, request)
	got.Connection = watcher.connection()
	shookHands := got.Stage == Established && s.URL.Scheme == "https"
	switch {
	case err == nil || got.Code != 0:
		return got, err
	case ctx.Err() == nil && shookHands && isHangUp(err):
		return got, fmt.Errorf("%w (%w)", ErrHungUp, err)
	}
	return got, cmp.Or(ctx.Err(), err) // the deadline also closes the connection
}

func exchange(transport http.RoundTripper, request *http.Request) (answer, error) {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	got := answer{Reply: readHeader(response)}
	got.body, err = io.ReadAll(io.LimitReader(response.Body, maxReplySize+1))
	if len(got.body) > maxReplySize || err != nil && request.Context().Err() != nil {
		return got, ErrEndless
	}
	got.readBody(got.body)
	return got, err
}

// isHangUp also goes by the text of net/http's error for an end that comes before the request, which has no type.
func isHangUp(err error) bool {
	return cause.IsHangUp(err) || strings.Contains(err.Error(), "server closed idle connection")
}

// ErrHungUp is a server that passed verification and then closed the connection. Under TLS 1.3, that
// is how it refuses a client certificate, or the lack of one: its alert may be lost in the reset.
var ErrHungUp = errors.New("the server hung up after the TLS handshake")

// IsAlert is a refusal in TLS's own terms, such as that of a client certificate, or of the lack of one.
func IsAlert(err error) bool { return AlertIn(err) != "" }

// AlertIn gives the words of such a refusal, or "".
func AlertIn(err error) string {
	failed, ok := errors.AsType[*net.OpError](err)
	if !ok || failed.Op != "remote error" {
		return ""
	}
	return failed.Err.Error()
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// closingDialer ties a connection to the request's context. net/http lets a dial and a handshake
// outlive their request, and on a silent server each would keep its descriptor.
func closingDialer(ctx context.Context, dial dialFunc) dialFunc {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	return func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
}
