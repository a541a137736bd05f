//go:build loopback

package loopback

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// entry is a context, its cluster and its user, which all have one name.
type entry struct{ name, address, via string }

// contextsOf writes a kubeconfig whose first context is the current one. All trust the API server's CA.
func contextsOf(t *testing.T, entries ...entry) string {
	config := clientcmdapi.NewConfig()
	config.CurrentContext = entries[0].name
	for _, e := range entries {
		cluster := &clientcmdapi.Cluster{Server: "https://" + e.address, CertificateAuthorityData: api.CA.CertPEM}
		if e.via != "" {
			saved := &runtime.Unknown{Raw: fmt.Appendf(nil, `{"version":1,"via":%q}`, e.via)}
			cluster.Extensions = map[string]runtime.Object{"belay/bastion": saved}
		}
		config.Clusters[e.name] = cluster
		config.AuthInfos[e.name] = authInfo(api.Admin)
		config.Contexts[e.name] = &clientcmdapi.Context{Cluster: e.name, AuthInfo: e.name}
	}
	content, err := clientcmd.Write(*config)
	expect.NoError(t, err)
	return string(content)
}

// site starts a bastion, behind which the address leads to a server that answers with the site's name.
// Its certificate is as good as the API server's, so TLS would not notice a mix-up.
func (u *user) site(name, address string, login ssh.ServerConfig) (entry, *sshd.Mock) {
	serving := api.CA.Issue(pki.Request{Hosts: []string{"127.0.0.1"}})
	certificate, err := tls.X509KeyPair(serving.CertPEM, serving.KeyPEM)
	expect.NoError(u.t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<"+name+">")
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	u.t.Cleanup(server.Close)
	mock := &sshd.Mock{Config: login, Network: map[string]string{address: server.Listener.Addr().String()}}
	return entry{name, address, "to-" + name}, u.knownMock("to-"+name, mock)
}

func TestEveryContextWithASavedBastionWorksInOneCommand(t *testing.T) {
	u := newUser(t).underRace()
	first, firstGate := u.site("first", "127.0.0.1:2", anyKey())
	unused, unusedGate := u.site("unused", "127.0.0.1:3", anyKey())
	realGate := u.behindMock(anyKey())
	kubeconfig := contextsOf(t, first, unused, entry{"real", privateAddress, "gate"}, entry{"down", "127.0.0.1:4", closedPort},
		entry{"damaged", api.Address, "a b"}, entry{"direct", api.Address, ""})
	u.write(".kube/config", kubeconfig)

	result := u.kubectl("bastion", "run", "--", "sh", "-ec", `
		kubectl --context down get --raw / || :; kubectl --context damaged get --raw /readyz || :
		kubectl get --raw /; kubectl --context direct get --raw /readyz
		"$0" --kube-context real list -n none
		kubectl config use-context real >/dev/null; kubectl config set-context --current --namespace kube-public >/dev/null
		kubectl get namespace default -o name; kubectl-bastion get --raw /readyz; kubectl kubeconfig-audit --context real >/dev/null`,
		clientsBin(t)+"/helm")
	expect.OK(t, result, "<first>ok", "REVISION", "namespace/default\nok", "saved for cluster", "127.0.0.1:1: the connection was refused", "is not valid")
	expect.Equal(t, []int32{firstGate.Logins.Load(), realGate.Logins.Load(), unusedGate.Logins.Load()}, []int32{1, 1, 0})
	expect.Equal(t, u.read(".kube/config"), kubeconfig)
	expect.Exit(t, u.sh("kubectl-bastion run --single-context -- kubectl --context real get --raw /"), 1, "refused")
}

func TestClustersAtOneAddressNeverMix(t *testing.T) {
	u := newUser(t)
	east, eastGate := u.site("east", privateAddress, anyKey())
	west, westGate := u.site("west", privateAddress, anyKey())
	u.write(".kube/config", contextsOf(t, east, west))
	// As kubeadm's files do, this one has the first one's names.
	u.write("same-names", contextsOf(t, entry{"east", privateAddress, "to-west"}))

	result := u.kubectl("bastion", "run", "--", "sh", "-ec", `
		kubectl get --raw /; kubectl --context west get --raw /
		kubectl-bastion --context west get --raw /; kubectl-bastion --kubeconfig same-names get --raw /
		kubectl config view -o jsonpath='{.clusters[*].cluster.server}' >servers
		cp .kube/config as-terraform; export KUBECONFIG=as-terraform
		kubectl config set-cluster west --proxy-url "$KUBE_PROXY_URL" >/dev/null; kubectl --context west get --raw / || :`)
	expect.Equal(t, expect.OK(t, result, "is the address of several clusters"), "<east><west><west><west>")
	expect.Equal(t, []int32{eastGate.Logins.Load(), westGate.Logins.Load()}, []int32{1, 1})
	// kubectl keys its discovery cache on the server.
	expect.Lacks(t, u.read("servers"), privateAddress)
	expect.OK(t, u.sh("kubectl-bastion run --flatten --login-all --context west -- kubectl --context east get --raw /"),
		"<east>")
	expect.Equal(t, expect.OK(t, u.sh("kubectl-bastion run --flatten --context west -- kubectl config get-contexts -o name")), "west")
}

func TestBastionThatPromptsIsLoggedInToBeforehand(t *testing.T) {
	u := newUser(t)
	first, _ := u.site("first", "127.0.0.1:2", anyKey())
	asks, _ := u.site("asks", "127.0.0.1:3", byCode())
	u.write(".kube/config", contextsOf(t, first, asks, entry{"down", "127.0.0.1:4", closedPort}))
	const use = "kubectl --context asks get --raw /"

	result := u.OnTerminal(t.Context(), "sh", "-c", "kubectl-bastion run -- "+use).Wait()
	expect.Lacks(t, expect.Exit(t, result, 1, "there is nobody to ask", "--login asks").Output, "Code:")
	for line, said := range map[string]string{
		"kubectl-bastion run --login asks -- " + use: "",
		"kubectl-bastion run --login-all -- " + use:  "connection refused",
		// A nested command has the terminal, and so can do what the outer one could not.
		"kubectl-bastion run -- kubectl-bastion --context asks get --raw /": "",
	} {
		terminal := u.OnTerminal(t.Context(), "sh", "-c", line)
		expect.Output(t, terminal.Output, "Code:")
		terminal.Type("42\n")
		expect.Exit(t, terminal.Wait(), 0, "<asks>", said)
	}
	expect.Error(t, u.sh("kubectl-bastion run --login typo -- true"),
		125, `"typo" names no context`, "kubectl bastion list")
}

func TestOverlayOfManyClustersSuitsKubectlAndPython(t *testing.T) {
	u := newUser(t)
	u.behindMock(anyKey())
	entries := []entry{{"far", privateAddress, "gate"}}
	for i := range 50 {
		entries = append(entries, entry{fmt.Sprint("unused", i), fmt.Sprintf("127.0.1.%d:1", i+1), closedPort})
	}
	u.write(".kube/config", contextsOf(t, entries...))
	const program = "from kubernetes import client, config; config.load_kube_config(); print(client.VersionApi().get_code().platform)"
	result := u.kubectl("bastion", "run", "--mode", "port", "--", "sh", "-ec",
		`"$0" -c "$1"; kubectl get --raw /readyz; kubectl config use-context unused7`, clientsBin(t)+"/python3", program)
	expect.OK(t, result, "/", "ok", "Switched")
	expect.Lacks(t, result.Stderr, "warning:")
}

func TestCurrentContextNeedsNoBastionWhereOthersHaveOne(t *testing.T) {
	u := newUser(t)
	far, _ := u.site("far", privateAddress, anyKey())
	u.write(".kube/config", contextsOf(t, entry{"local", api.Address, ""}, far))
	result := u.sh(`kubectl-bastion run -- sh -c 'kubectl get --raw /readyz; kubectl --context far get --raw /; echo "$KUBE_PROXY_URL."'`)
	expect.Equal(t, expect.OK(t, result, "local, has no bastion"), "ok<far>.")
	expect.Error(t, u.sh("kubectl-bastion run --context local -- true"), 125, "no bastion is known", "--via")
	expect.Error(t, u.sh("kubectl-bastion get nodes"), 125, "no bastion is known", "--via")
}

func TestK9sSwitchesToAnotherBastionsContext(t *testing.T) {
	u := newUser(t)
	gate := u.behindMock(anyKey())
	u.write(".kube/config", contextsOf(t, entry{"near", api.Address, "bastion"}, entry{"far", privateAddress, "gate"}))
	u.write(".config/k9s/config.yaml", "k9s: {skipLatestRevCheck: true}")
	terminal := u.OnTerminal(t.Context(), "kubectl", "bastion", "run", "--", clientsBin(t)+"/k9s", "--splashless", "--logoless", "-c", "namespaces")
	expect.Output(t, terminal.Output, "kube-node-lease")
	expect.Equal(t, gate.Logins.Load(), 0)
	terminal.Type(":ctx far\r")
	// k9s draws the header anew once the switch has worked.
	expect.Output(t, terminal.Output, `(?s)kube-node-lease.*far.*\[RW\]`)
	expect.Equal(t, gate.Channels.Load() > 0, true)
	terminal.Type("\x03")
	expect.Lacks(t, strings.ToLower(expect.Exit(t, terminal.Wait(), 0).Output), "unable to connect")
}
