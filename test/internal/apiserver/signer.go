//go:build unix

package apiserver

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/kubectl-belay/belay/test/internal/daemon"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

// StartSigner runs a real kube-controller-manager, which signs approved CertificateSigningRequests with
// the given CA and does nothing else. The server's Stop ends it. Call it at most once.
func (s *Server) StartSigner(ctx context.Context, ca pki.Pair) error {
	err := errors.Join(
		os.WriteFile(s.dir+"/signer.crt", ca.CertPEM, 0o600),
		os.WriteFile(s.dir+"/signer.key", ca.KeyPEM, 0o600),
		os.WriteFile(s.dir+"/signer.conf", []byte(pki.Kubeconfig(s.URL(), s.serving, s.Admin)), 0o600),
	)
	if err != nil {
		return err
	}
	command := exec.Command(filepath.Join(s.bin, "kube-controller-manager"), //nolint:noctx // Stop ends it
		"--kubeconfig=signer.conf", "--controllers=certificatesigningrequest-signing-controller",
		"--cluster-signing-cert-file=signer.crt", "--cluster-signing-key-file=signer.key",
		"--secure-port=0", "--leader-elect=false")
	command.Dir = s.dir
	signer, err := daemon.Start(ctx, command, `Caches are synced.*kube-apiserver-client"`)
	if err != nil {
		return err
	}
	s.daemons = append(s.daemons, signer)
	return nil
}
