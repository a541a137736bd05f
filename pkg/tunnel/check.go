package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/credplugin"
	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Why the API server cannot be used, for errors.Is.
var (
	ErrUnknownCA     = errors.New("its certificate is not from the kubeconfig's CA")
	ErrWrongName     = errors.New("its certificate is for another name")
	ErrExpired       = errors.New("its certificate has expired, or is not valid yet")
	ErrLoginRejected = errors.New("it rejected the credentials")

	// These narrow down ErrUnknownCA and ErrExpired, and match those too.
	ErrNoCA      error = &narrowerError{"the kubeconfig has no CA, and its issuer is unknown here", ErrUnknownCA}
	ErrInvalidCA error = &narrowerError{"the kubeconfig's CA holds no certificate", ErrUnknownCA}
	ErrCAExpired error = &narrowerError{"the kubeconfig's CA has expired", ErrExpired}
	ErrClockSkew error = &narrowerError{"a certificate is not valid by this machine's clock", ErrExpired}
)

type narrowerError struct {
	message string
	broader error
}

func (e *narrowerError) Error() string { return e.message }
func (e *narrowerError) Unwrap() error { return e.broader }

// APICheck tries the way to an API server one layer at a time. Call its methods in order.
type APICheck struct {
	server  probe.Server
	address string
	limit   time.Duration
}

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080"}

// NewAPICheck opens no connection. With a nil dial, it goes the way that kubectl would.
// limit bounds each step, but for the time that Connect's dial or a credential plugin takes.
func NewAPICheck(target *kubeconfig.Target, dial DialFunc, limit time.Duration) (*APICheck, error) {
	server, err := target.Server()
	if err != nil {
		return nil, err
	}
	config, err := target.RESTConfig()
	if err != nil {
		return nil, err
	}
	err = rest.LoadTLSFiles(config)
	if err != nil {
		return nil, err
	}
	if dial != nil {
		kubeapi.Through(config, dial)
	} else {
		config.Dial = (&net.Dialer{Timeout: limit}).DialContext
	}
	c := &APICheck{server: probe.Server{URL: server, Config: config}, address: target.Address(), limit: limit}
	proxy := c.server.Proxy()
	if proxy != nil {
		c.address = net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxyPorts[proxy.Scheme]))
	}
	return c, nil
}

// Address is the one that Connect dials: the server's, or that of its own proxy.
func (c *APICheck) Address() string { return c.address }

// Connect makes a TCP connection.
func (c *APICheck) Connect(ctx context.Context) error {
	return touch(ctx, c.server.Config.Dial, c.address)
}

// Verify makes a TLS connection, and sends no credentials.
func (c *APICheck) Verify(ctx context.Context) error {
	ca := c.server.Config.CAData
	if len(ca) > 0 && len(certs.Parse(ca)) == 0 {
		return ErrInvalidCA
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.limit, c.silence())
	defer cancel()
	_, err := c.server.Greet(ctx)
	handshake, distrusted := c.server.Distrust(ctx, err)
	if distrusted {
		return distrustError(handshake)
	}
	// A server that wants a client certificate is the next step's business.
	if err == nil || isAboutOurCertificate(err) || errors.Is(err, probe.ErrHungUp) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

func distrustError(handshake tlsfault.Handshake) error {
	switch tlsfault.Classify(handshake).Kind {
	case tlsfault.NoCA:
		return ErrNoCA
	case tlsfault.WrongCA:
		return ErrUnknownCA
	case tlsfault.CAClock, tlsfault.ServerClock:
		return ErrClockSkew
	case tlsfault.CAExpired:
		return ErrCAExpired
	case tlsfault.ServerExpired:
		return ErrExpired
	case tlsfault.WrongName:
		return fmt.Errorf("%w than %s", ErrWrongName, handshake.Name)
	default:
		return &narrowerError{"the kubeconfig's CA does not vouch for it: " + handshake.Err.Error(), ErrUnknownCA}
	}
}

func isAboutOurCertificate(err error) bool {
	return probe.IsAlert(err) && strings.Contains(err.Error(), "certificate")
}

// LogIn gives the name that the server knows the user by, or "" where it is too old to say.
func (c *APICheck) LogIn(ctx context.Context) (string, error) {
	config, err := credplugin.LogIn(ctx, c.server.Config)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.limit, c.silence())
	defer cancel()
	server := probe.Server{URL: c.server.URL, Config: config}
	reply, err := server.LogIn(ctx)
	refused := reply.Code == http.StatusUnauthorized || reply.Code == http.StatusForbidden
	switch {
	case refused, isAboutOurCertificate(err), reply.User == "system:anonymous":
		return "", ErrLoginRejected
	case err != nil:
		return "", cmp.Or(context.Cause(ctx), err)
	case !reply.IsFromAPI():
		status := http.StatusText(reply.Code)
		return "", fmt.Errorf("it answered %d %s, not as a working Kubernetes API", reply.Code, status)
	}
	return reply.User, nil
}

func (c *APICheck) silence() error { return fmt.Errorf("no answer within %s", c.limit) }
