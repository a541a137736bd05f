//go:build unix

// Package apiserver runs a real kube-apiserver and etcd on loopback.
package apiserver

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/test/internal/daemon"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// AdminToken is a bearer token that the server takes for the user "token-admin".
const AdminToken = "token-of-the-admin"

// Options are for a server that differs from kubeadm's, whose one CA signs both sides.
type Options struct {
	// CA signs the clients. The zero value makes one, named "kubernetes".
	CA pki.Pair
	// Serving is by default from CA, for 127.0.0.1 and api.lab.internal.
	Serving pki.Pair
	Flags   []string
}

// Server is a running API server, with no controllers and no kubelets.
type Server struct {
	Address   string
	CA, Admin pki.Pair
	Client    kubernetes.Interface

	bin, dir string
	// serving is the server's own certificate, which a client may pin.
	serving pki.Pair
	daemons []*daemon.Daemon
}

// Start runs the programs of the folder bin, with their files in dir, and returns once the server is ready.
func Start(ctx context.Context, bin, dir string, options Options) (*Server, error) {
	s := &Server{CA: options.CA, bin: bin, dir: dir}
	if s.CA.Certificate == nil {
		s.CA = pki.NewCA("kubernetes")
	}
	if options.Serving.Certificate == nil {
		options.Serving = s.CA.Issue(pki.Request{Name: "kube-apiserver", Hosts: []string{"api.lab.internal", "127.0.0.1"}})
	}
	s.serving = options.Serving
	s.Admin = s.CA.Issue(pki.Request{Name: "kubernetes-admin", Groups: []string{"system:masters"}})
	if err := s.start(ctx, bin, dir, options); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, bin, dir string, options Options) error {
	err := errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(dir+"/ca.crt", s.CA.CertPEM, 0o600),
		os.WriteFile(dir+"/serving.crt", options.Serving.CertPEM, 0o600),
		os.WriteFile(dir+"/serving.key", options.Serving.KeyPEM, 0o600),
		os.WriteFile(dir+"/accounts.key", pki.NewCA("accounts").KeyPEM, 0o600),
		os.WriteFile(dir+"/tokens.csv", []byte(AdminToken+",token-admin,1,system:masters\n"), 0o600),
	)
	if err != nil {
		return err
	}
	run := func(program, ready string, args ...string) (*daemon.Daemon, error) {
		command := exec.Command(filepath.Join(bin, program), args...) //nolint:noctx // Stop ends it
		command.Dir = dir
		d, err := daemon.Start(ctx, command, ready)
		if err == nil {
			s.daemons = append(s.daemons, d)
		}
		return d, err
	}
	_, etcd, err := daemon.OnFreePort(ctx, func(address string) (*daemon.Daemon, error) {
		return run("etcd", "ready to serve client requests", "--data-dir=etcd", "--listen-peer-urls=http://127.0.0.1:0",
			"--listen-client-urls=http://"+address, "--advertise-client-urls=http://"+address)
	})
	if err != nil {
		return err
	}
	_, s.Address, err = daemon.OnFreePort(ctx, func(address string) (*daemon.Daemon, error) {
		_, port, _ := net.SplitHostPort(address)
		return run("kube-apiserver", "Serving securely", append([]string{
			"--etcd-servers=http://" + etcd, "--bind-address=127.0.0.1", "--secure-port=" + port,
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
			"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key", "--client-ca-file=ca.crt",
			"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
			// With no controllers, nothing would make a service account or lift the not-ready taint.
			"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		}, options.Flags...)...)
	})
	if err != nil {
		return err
	}
	// Unverified, since a test may give the server a bad certificate on purpose.
	s.Client, err = kubernetes.NewForConfig(&rest.Config{Host: s.URL(), BearerToken: AdminToken, QPS: -1, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, shell.Patience, true, func(ctx context.Context) (bool, error) {
		get := s.Client.Discovery().RESTClient().Get
		return get().AbsPath("/readyz").Do(ctx).Error() == nil && get().AbsPath("/api/v1/namespaces/default").Do(ctx).Error() == nil, nil
	})
}

// URL is the server's, for a kubeconfig.
func (s *Server) URL() string { return "https://" + s.Address }

// Stop kills the server, its etcd and its signer.
func (s *Server) Stop() {
	for _, d := range s.daemons {
		d.Stop()
	}
}
