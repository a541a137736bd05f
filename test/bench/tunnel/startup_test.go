//go:build bench

package tunnel

import (
	"fmt"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

// carefulScript is what the plugin replaces. Its fixed port, $1, keeps kubectl's discovery cache warm.
const carefulScript = `ssh -f -N -M -S script.socket -o ExitOnForwardFailure=yes -L "$1:$2" bastion
trap 'ssh -S script.socket -O exit bastion' EXIT
kubectl --server "https://127.0.0.1:$1" get nodes`

const persistConfig = `printf '%s\n' "ControlMaster auto" "ControlPersist 10m" \
  "ControlPath $HOME/master.socket" >persist.config
cat .ssh/config >>persist.config`

func getNodes(u *user, rounds int) {
	u.sh(persistConfig)
	served := u.startForwarder("", "In another shell", "kubectl", "bastion", "serve", "--write-kubeconfig", "served")
	defer served.stop()
	defer u.sh("ssh -F persist.config -O exit bastion")

	names := []string{"script", "fresh", "persist", "serve", "untunnelled"}
	ms := interleave(rounds,
		u.timed("/bin/sh", "-ec", carefulScript, "sh", u.freePort(), u.api.Address),
		u.timed("kubectl", "bastion", "get", "nodes"),
		u.timed("kubectl", "bastion", "--ssh-config", "persist.config", "get", "nodes"),
		u.timed("kubectl", "--kubeconfig", "served", "get", "nodes"),
		u.timed("kubectl", "get", "nodes"), // the least that any tunnel could take
	)
	for i, name := range names {
		u.b.ReportMetric(ms[i], name+"-ms")
		if i > 0 {
			u.b.ReportMetric(ms[i]/ms[0], name+"/script")
		}
	}
}

// savedBastions compares one kubeconfig with and without bastions for its 50 other clusters, since kubectl
// itself is slower for a larger file. It also compares with the file that has no other clusters at all.
func savedBastions(u *user, rounds int) {
	u.writeCrowded("unsaved", false)
	u.writeCrowded("saved", true)
	commands := map[string][]string{"get": {"get", "nodes"}, "run": {"run", "--", "kubectl", "get", "nodes"}}
	for name, command := range commands {
		with := func(file string) func() float64 {
			return u.timed(append([]string{"kubectl", "bastion", "--kubeconfig", file}, command...)...)
		}
		ms := interleave(rounds, with("saved"), with("unsaved"), with(".kube/config"))
		u.b.ReportMetric(ms[0], name+"-ms")
		u.b.ReportMetric(ms[0]/ms[1], name+"-saved/unsaved")
		u.b.ReportMetric(ms[0]/ms[2], name+"-saved/alone")
	}
}

// writeCrowded gives each further context a cluster and a user of its own, as large as the real ones.
func (u *user) writeCrowded(name string, withBastions bool) {
	config, err := clientcmd.LoadFromFile(filepath.Join(u.Dir, ".kube", "config"))
	expect.NoError(u.b, err)
	own := config.Contexts[config.CurrentContext]
	for i := range 50 {
		entry := fmt.Sprint("other", i)
		cluster := config.Clusters[own.Cluster].DeepCopy()
		cluster.Server = fmt.Sprintf("https://127.0.1.%d:1", i+1)
		clear(cluster.Extensions)
		if withBastions {
			saved := fmt.Appendf(nil, `{"version":1,"via":"127.0.2.%d:1"}`, i+1)
			cluster.Extensions["belay/bastion"] = &runtime.Unknown{Raw: saved}
		}
		config.Clusters[entry] = cluster
		config.AuthInfos[entry] = config.AuthInfos[own.AuthInfo]
		config.Contexts[entry] = &clientcmdapi.Context{Cluster: entry, AuthInfo: entry}
	}
	expect.NoError(u.b, clientcmd.WriteToFile(*config, filepath.Join(u.Dir, name)))
}
