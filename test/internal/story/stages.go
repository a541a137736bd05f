//go:build unix

package story

import (
	"cmp"
	"context"
	"errors"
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
func OnLab(ctx context.Context, l *lab.Lab) (*Stage, error) {
	krewRoot := filepath.Join(l.Home, ".krew")
	stage := &Stage{workstation: l.Workstation, lab: l.Do, Close: func() { _ = os.RemoveAll(krewRoot) }}
	return stage, cmp.Or(
		l.Apply(ctx, workload.Everyday()+shop).Err(),
		programs.KrewInstall(ctx, krewRoot).Err(),
		l.WriteFile("old.kubeconfig", pki.FromEarlierCluster(lab.Server)),
		l.WriteFile("debug.yaml", workload.Debug()),
		l.On("cp1").Script(ctx, workload.AwaitEveryday+"\nkubectl rollout status --timeout 3m deployment/shop").Err(),
	)
}

// objects stand in for workers where no kubelet can run.
const objects = "{apiVersion: v1, kind: Node, metadata: {name: node1}}\n---\n{apiVersion: v1, kind: Node, metadata: {name: node2}}\n"

// OnLoopback starts an API server and a bastion with their files in dir, and installs the plugins there.
// Close the stage even after an error.
func OnLoopback(ctx context.Context, dir string) (*Stage, error) {
	stage := &Stage{Close: func() {}}
	bin, err := programs.Install(ctx, "cluster")
	if err == nil {
		err = errors.Join(home.LinkTools(bin, dir+"/tools"), programs.KrewInstall(ctx, dir+"/krew").Err())
	}
	if err != nil {
		return stage, err
	}
	api, err := apiserver.Start(ctx, bin, dir+"/api", apiserver.Options{})
	if err != nil {
		return stage, err
	}
	stage.Close = api.Stop
	key := sshd.NewKey()
	bastion, err := sshd.Start(ctx, bin, dir+"/sshd", key.Public)
	if err != nil {
		return stage, err
	}
	stage.Close = func() {
		bastion.Stop()
		api.Stop()
	}
	stage.workstation, err = home.New(dir+"/home", dir+"/krew/bin:"+dir+"/tools", pki.Kubeconfig(api.URL(), api.CA, api.Admin), key, bastion)
	return stage, cmp.Or(err,
		os.WriteFile(dir+"/home/old.kubeconfig", []byte(pki.FromEarlierCluster(api.URL())), 0o600),
		stage.workstation.Feeding(objects+workload.Debug()).Run(ctx, "kubectl", "create", "-f", "-").Err(),
	)
}
