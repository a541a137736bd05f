//go:build loopback

package loopback

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/programs"
)

func TestPythonClientWorksByDefaultWhateverNoProxyCovers(t *testing.T) {
	u := newUser(t).with("NO_PROXY=127.0.0.0/8")
	u.behindMock(anyKey())
	const program = "from kubernetes import client, config; config.load_kube_config(); " +
		"print(client.CoreV1Api().read_namespace('default').status.phase)"
	expect.OK(t, u.kubectl("bastion", "run", "--", clientsBin(t)+"/python3", "-c", program), "Active")
}

// Version 35 reads NO_PROXY and then forgets it. This does what version 36 does, and then what Ansible does.
const asAnsibleWith36 = `import os
from kubernetes import client, config
settings = client.Configuration()
config.load_kube_config(client_configuration=settings)
settings.no_proxy = os.environ["NO_PROXY"]
for name in "proxy", "no_proxy":
    setattr(settings, name, os.getenv("K8S_AUTH_" + name.upper()) or getattr(settings, name))
settings.retries = 0
print(client.CoreV1Api(client.ApiClient(settings)).read_namespace("default").status.phase)`

func TestNoProxyDoesNotTakeAnsibleRoundTheTunnel(t *testing.T) {
	u := newUser(t).with("NO_PROXY=127.0.0.0/8")
	u.behindMock(anyKey())
	expect.OK(t, u.kubectl("bastion", "run", "--", "env", clientsBin(t)+"/python3", "-c", asAnsibleWith36), "Active")
}

func TestNodeProgramGetsOneFileWithEveryContext(t *testing.T) {
	u := newUser(t)
	u.behindMock(anyKey())
	u.write(".kube/config", contextsOf(t, entry{"far", privateAddress, "gate"}, entry{"local", api.Address, ""}))
	expect.OK(t, u.sh(`ln -s /bin/sh node; printf '#!%s/node\nkubectl --kubeconfig "$KUBECONFIG" config get-contexts -o name' "$PWD" >tool; chmod +x tool`))
	result := u.sh("kubectl-bastion run -- ./tool")
	expect.Equal(t, expect.OK(t, result, "the credentials of 2 contexts", "With --flatten"), "far\nlocal")
	result = u.sh("kubectl-bastion run --flatten -- ./tool")
	expect.Equal(t, expect.Exit(t, result, 0).Output, "far\n")
	expect.Equal(t, expect.OK(t, u.sh("ls -A "+scopesFolder)), "")
}

func TestNodeClientWorksByDefault(t *testing.T) {
	u := newUser(t)
	u.needsFullRun()
	bin, err := programs.Install(t.Context(), "node")
	expect.NoError(t, err)
	u.behindMock(anyKey())
	u = u.with("NODE_PATH="+bin+"/../node_modules", "NO_PROXY=127.0.0.0/8", "PATH="+strings.Join([]string{pluginsBin, toolsBin, bin, "/usr/bin:/bin"}, ":"))
	u.write("phase.js", `const k8s = require("@kubernetes/client-node"), config = new k8s.KubeConfig()
config.loadFromDefault()
config.makeApiClient(k8s.CoreV1Api).readNamespace({name: "default"}).then(found => console.log(found.status.phase))`)
	for _, line := range []string{"-- node phase.js", "--mode port -- node phase.js", "--flatten -- sh -c 'node phase.js'", "-- sh -c 'kubectl bastion run -- node phase.js'"} {
		expect.OK(t, u.sh("kubectl bastion run "+line), "Active")
	}
	expect.Exit(t, u.sh("kubectl bastion run -- sh -c 'node phase.js'"), 1, "Duplicate cluster") // as the manual says
}

// An upgrade is what exec, attach and port-forward ask for. Any answer of the API server's shows that it got there.
func TestKubectlProxyCarriesUpgradesThroughTheTunnel(t *testing.T) {
	u := newUser(t)
	u.behindMock(anyKey())
	proxy := u.Start(t.Context(), "kubectl", "bastion", "--", "proxy", "--port", "0", "--reject-paths", "^$")
	conn := dial(t, expect.Output(t, proxy.Output, `serve on (\S+)\n`)[1])
	_, err := conn.Write([]byte("POST /api/v1/namespaces/default/pods/absent/exec HTTP/1.1\r\nHost: localhost\r\n" +
		"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n"))
	expect.NoError(t, err)
	reply := make([]byte, 4096)
	n, _ := conn.Read(reply)
	expect.Contains(t, string(reply[:n]), "HTTP/1.1 404")
}

func TestPortModeDoesNotFillKubectlsCache(t *testing.T) {
	u := newUser(t)
	const run = "kubectl-bastion --via bastion --mode port -- get nodes >/dev/null 2>&1; find .kube/cache -type f"
	expect.Equal(t, expect.OK(t, u.sh(run)), expect.OK(t, u.sh(run)))
}
