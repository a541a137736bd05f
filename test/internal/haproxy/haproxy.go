//go:build unix

// Package haproxy runs a real load balancer on loopback.
package haproxy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/test/internal/daemon"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
)

// Options describe one listener. With only Servers, it passes TCP through to each in turn, and checks no health.
type Options struct {
	Servers []string
	// EndsTLS is the certificate with which it ends TLS. It then speaks TLS to the servers as a client of its own.
	EndsTLS pki.Pair
	// ClientCA is the one whose clients it asks for a certificate, with Bind "verify optional" or "verify required".
	ClientCA pki.Pair
	// Bind adds to the bind line, and Lines to the section, as "mode http" does.
	Bind  string
	Lines []string
}

// Balancer is a running haproxy.
type Balancer struct {
	*daemon.Daemon
	Address string
}

// URL is the balancer's, for a kubeconfig.
func (b *Balancer) URL() string { return "https://" + b.Address }

// Start keeps its files in dir. It takes the system's haproxy if there is one, and else Debian's.
func Start(ctx context.Context, dir string, options Options) (*Balancer, error) {
	program, err := exec.LookPath("haproxy")
	if err != nil {
		program, err = programs.Install(ctx, "haproxy")
		program = filepath.Join(program, "haproxy")
	}
	if err != nil {
		return nil, err
	}
	running, address, err := daemon.OnFreePort(ctx, func(address string) (*daemon.Daemon, error) {
		files := map[string][]byte{
			"haproxy.cfg": []byte(options.config(address)),
			"serving.pem": slices.Concat(options.EndsTLS.CertPEM, options.EndsTLS.KeyPEM),
			"clients.pem": options.ClientCA.CertPEM,
		}
		for name, content := range files {
			err := os.WriteFile(filepath.Join(dir, name), content, 0o600)
			if err != nil {
				return nil, err
			}
		}
		// In debug mode it names its poller once it has bound its port.
		command := exec.Command(program, "-d", "-f", "haproxy.cfg") //nolint:noctx // Stop ends it
		command.Dir = dir
		return daemon.Start(ctx, command, "as the polling mechanism")
	})
	return &Balancer{running, address}, err
}

const preamble = `global
  nbthread 1
  maxconn 200
  noreuseport
defaults
  retries 0
  timeout connect 1m
  timeout client 4m
  timeout server 4m
listen api
  balance roundrobin
`

func (o Options) config(address string) string {
	var ownTLS, serverTLS string
	if o.EndsTLS.Certificate != nil {
		ownTLS = "ssl crt serving.pem"
		serverTLS = "ssl verify none"
	}
	if o.ClientCA.Certificate != nil {
		ownTLS += " ca-file clients.pem"
	}
	lines := append([]string{fmt.Sprintf("bind %s %s %s", address, ownTLS, o.Bind)}, o.Lines...)
	for i, server := range o.Servers {
		lines = append(lines, fmt.Sprintf("server s%d %s %s", i, server, serverTLS))
	}
	return preamble + "  " + strings.Join(lines, "\n  ") + "\n"
}
