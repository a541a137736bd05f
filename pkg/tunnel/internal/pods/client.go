package pods

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apps "k8s.io/client-go/kubernetes/typed/apps/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/kubectl-belay/belay/pkg/internal/credplugin"
)

const (
	// dialTimeout bounds one connection's start, a wait for a replacement pod included.
	dialTimeout = 30 * time.Second
	lookAgain   = 250 * time.Millisecond
	// probeTime is how long a probe waits for an error. The protocol never reports success.
	probeTime = 500 * time.Millisecond
)

var errSlow = fmt.Errorf("the API server gave no answer within %s", dialTimeout)

// Client is safe for concurrent use.
type Client struct {
	config *rest.Config
	core   core.CoreV1Interface
	apps   apps.AppsV1Interface
}

// NewClient opens no connection. The streams honour config's Proxy, but not its Dial.
func NewClient(config *rest.Config) (*Client, error) {
	c := &Client{config: rest.CopyConfig(config)}
	c.config.QPS, c.config.WarningHandler = -1, rest.NoWarnings{}
	shared, err := credplugin.HTTPClient(c.config)
	if err != nil {
		return nil, err
	}
	c.core, err = core.NewForConfigAndClient(c.config, shared)
	if err != nil {
		return nil, err
	}
	c.apps, err = apps.NewForConfigAndClient(c.config, shared)
	return c, err
}

// Probe makes one connection, and does not wait for a pod to become Ready.
func (c *Client) Probe(ctx context.Context, target Target) error {
	if err := c.logIn(ctx); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeoutCause(ctx, dialTimeout, errSlow)
	defer cancel()
	conn, err := c.connect(bounded, target)
	if err != nil {
		return err
	}
	defer conn.Close()
	return awaitRefusal(ctx, conn)
}

// logIn comes before dialTimeout starts, since a credential plugin may wait for a person.
func (c *Client) logIn(ctx context.Context) error {
	_, err := credplugin.LogIn(ctx, c.config)
	return err
}

func awaitRefusal(ctx context.Context, conn io.Reader) error {
	first := make(chan error, 1)
	go func() {
		_, err := conn.Read(make([]byte, 1))
		first <- err
	}()
	select {
	case err := <-first:
		if errors.Is(err, ErrRefused) {
			return err
		}
		return nil
	case <-time.After(probeTime):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Dial waits for a pod if there is none. Each connection has a session of its own, so neither an
// error nor a slow reader on one can touch another.
func (c *Client) Dial(ctx context.Context, target Target) (io.ReadWriteCloser, error) {
	if err := c.logIn(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, dialTimeout, errSlow)
	defer cancel()
	var waitingFor error
	for {
		conn, err := c.connect(ctx, target)
		switch {
		case err == nil:
			return conn, nil
		case ctx.Err() != nil && waitingFor != nil:
			return nil, waitingFor
		case !errors.Is(err, ErrNoPod) && !apierrors.IsNotFound(err):
			return nil, err
		}
		waitingFor = err
		select {
		case <-time.After(lookAgain):
		case <-ctx.Done():
		}
	}
}

func (c *Client) connect(ctx context.Context, target Target) (*stream, error) {
	found, err := c.find(ctx, target)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, err
	}
	type outcome struct {
		conn *stream
		err  error
	}
	// client-go's dialers take no context.
	done := make(chan outcome)
	go func() {
		conn, err := c.open(ctx, target.Namespace, found)
		select {
		case done <- outcome{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case o := <-done:
		if o.err == nil {
			return o.conn, nil
		}
		if again, err := c.find(ctx, target); ctx.Err() == nil && (err != nil || again != found) {
			return nil, fmt.Errorf("%w: %s has just gone", ErrNoPod, found.pod)
		}
		return nil, fmt.Errorf("cannot connect to the pod %s: %w", found.pod, o.err)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// open tries WebSocket and then SPDY, as kubectl does.
func (c *Client) open(ctx context.Context, namespace string, to endpoint) (*stream, error) {
	config, err := credplugin.LogIn(ctx, c.config)
	if err != nil {
		return nil, err
	}
	pod := c.core.RESTClient().Post().Namespace(namespace).Resource("pods").Name(to.pod)
	url := pod.SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	session, _, err := portforward.NewFallbackDialerForStreaming(webSocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	conn, err := newStream(session, to)
	if err != nil {
		_ = session.Close()
	}
	return conn, err
}
