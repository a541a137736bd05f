//go:build unix

package story

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/home"
	"github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/sshd"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// shop has one replica, and a budget that lets no plain drain take it.
var shop = workload.Budget("shop") +
	workload.Controller("Deployment", "shop", "", workload.Preferring("node2")+", containers: ["+workload.Idle()+"]")

// OnLab installs the plugins on the workstation of a lab that has node1 and node2, and uses the workers.
// Close the stage even after an error.
func OnLab(ctx context.Context, l *lab.Lab, progress Progress) (*Stage, error) {
	krewRoot := filepath.Join(l.Home, ".krew")
	stage := &Stage{workstation: l.Workstation, lab: l.Do, Close: func() { _ = os.RemoveAll(krewRoot) }}
	// The pods start while the plugins are built.
	err := l.Apply(ctx, workload.Everyday()+shop).Err()
	if err != nil {
		return stage, err
	}
	err = installPlugins(ctx, krewRoot, progress)
	if err != nil {
		return stage, err
	}
	return stage, progress.Step("Starting workloads on the workers", func() error {
		return cmp.Or(
			l.WriteFile("old.kubeconfig", pki.FromEarlierCluster(lab.Server)),
			l.WriteFile("debug.yaml", workload.Debug()),
			l.On("cp1").Script(ctx, workload.AwaitEveryday+"\nkubectl rollout status --timeout 3m deployment/shop").Err(),
		)
	})
}

func installPlugins(ctx context.Context, krewRoot string, progress Progress) error {
	return progress.Step("Building the plugins, and installing them with krew", func() error {
		return programs.KrewInstall(ctx, krewRoot).Err()
	})
}

// objects stand in for workers where no kubelet can run.
const objects = "{apiVersion: v1, kind: Node, metadata: {name: node1}}\n---\n{apiVersion: v1, kind: Node, metadata: {name: node2}}\n"

// OnLoopback starts an API server and a bastion with their files in dir, and installs the plugins there.
// Close the stage even after an error.
func OnLoopback(ctx context.Context, dir string, progress Progress) (*Stage, error) {
	stage := &Stage{Close: func() {}}
	err := installPlugins(ctx, dir+"/krew", progress)
	if err != nil {
		return stage, err
	}
	return stage, progress.Step("Starting an API server and a bastion", func() error { return stage.startServers(ctx, dir) })
}

func (s *Stage) startServers(ctx context.Context, dir string) error {
	bin, err := programs.Install(ctx, "cluster")
	if err == nil {
		err = home.LinkTools(bin, dir+"/tools")
	}
	if err != nil {
		return err
	}
	api, err := apiserver.Start(ctx, bin, dir+"/api", apiserver.Options{})
	if err != nil {
		return err
	}
	s.Close = api.Stop
	key := sshd.NewKey()
	bastion, err := sshd.Start(ctx, bin, dir+"/sshd", key.Public)
	if err != nil {
		return err
	}
	s.Close = func() {
		bastion.Stop()
		api.Stop()
	}
	s.workstation, err = home.New(dir+"/home", dir+"/krew/bin:"+dir+"/tools", pki.Kubeconfig(api.URL(), api.CA, api.Admin), key, bastion)
	return cmp.Or(err,
		os.WriteFile(dir+"/home/old.kubeconfig", []byte(pki.FromEarlierCluster(api.URL())), 0o600),
		s.workstation.Feeding(objects+workload.Debug()).Run(ctx, "kubectl", "create", "-f", "-").Err(),
	)
}
