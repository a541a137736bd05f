package tunnel

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

// Route is an older name.
//
// Deprecated: use [SSHSettings].
type Route = SSHSettings

// SSHSettings are how a scope reaches its bastion: enough for a plugin inside it to log in there too.
type SSHSettings struct {
	// Via is in ProxyJump syntax, and empty for a direct route.
	Via            string        `json:"via"`
	ConfigFile     string        `json:"configFile,omitempty"`
	KnownHostsFile string        `json:"knownHostsFile,omitempty"`
	Timeout        time.Duration `json:"timeout,omitempty"`
	User           string        `json:"user,omitempty"`
	IdentityFile   string        `json:"identityFile,omitempty"`
}

// Outer is the scope that this process was started in.
type Outer struct {
	Route SSHSettings
	// Cluster and Address are the name and the HOST:PORT of the one API server that it reaches.
	Cluster, Address string
	// Files are the user's kubeconfig files.
	Files []string
	// Overlay is the path of its overlay, which holds the context that was chosen.
	Overlay string
	proxy   string
}

// Enclosing gives nil outside a scope, and where the scope has ended.
func Enclosing() *Outer {
	base, found := strings.CutSuffix(os.Getenv(envOverlay), overlaySuffix)
	if !found {
		return nil
	}
	files := scopeFiles(base)
	s, err := files.readSummary()
	if err != nil || s.Version != summaryVersion || !files.held() {
		return nil
	}
	return &Outer{
		Route:   s.Route,
		Cluster: s.Cluster,
		Address: s.Address,
		Files:   s.Files,
		Overlay: files.overlay(),
		proxy:   s.Proxy,
	}
}

// DialContext connects through the scope's proxy, which admits only Address.
func (o *Outer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(o.proxy, "http://"))
	if err != nil {
		return nil, fmt.Errorf("its tunnel has closed: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if err := requestTunnel(conn, address); err != nil {
		_ = conn.Close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, address string) error {
	if _, err := fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address); err != nil {
		return err
	}
	// The buffer swallows nothing: a TLS server says nothing until the client has spoken.
	request := &http.Request{Method: http.MethodConnect}
	reply, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		_, reason, _ := strings.Cut(reply.Status, " ")
		return errors.New(strings.TrimPrefix(reason, reasonPrefix))
	}
	return nil
}
