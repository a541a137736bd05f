//go:build unix

package apiserver

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/kubectl-belay/belay/test/internal/daemon"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

// StartControllers adds a real kube-controller-manager and kube-scheduler, which Stop ends too. They listen
// on no port, and take a Node's status at its word, however old it is.
func (s *Server) StartControllers(ctx context.Context, bin, dir string) error {
	kubeconfig := filepath.Join(dir, "controllers.conf")
	if err := os.WriteFile(kubeconfig, []byte(pki.Kubeconfig(s.URL(), s.CA, s.Admin)), 0o600); err != nil {
		return err
	}
	for program, args := range map[string][]string{
		"kube-controller-manager": {
			"--controllers=deployment,replicaset,statefulset,job,disruption,endpointslice,resourcequota,nodelifecycle",
			"--node-monitor-grace-period=24h",
		},
		"kube-scheduler": nil,
	} {
		args = append(args, "--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false",
			"--kube-api-qps=500", "--kube-api-burst=500")
		command := exec.Command(filepath.Join(bin, program), args...) //nolint:noctx // Stop ends it
		d, err := daemon.Start(ctx, command, "Golang settings")
		if err != nil {
			return err
		}
		s.daemons = append(s.daemons, d)
	}
	return nil
}
