//go:build loopback

package loopback

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

var installClients = sync.OnceValues(func() (string, error) { return programs.Install(context.Background(), "clients") })

func clientsBin(t *testing.T) string {
	bin, err := installClients()
	expect.NoError(t, err)
	return bin
}

// takeProbe uses up the probe's connection, which the first client would get, so that sshd logs the next one.
const takeProbe = `bash -c 'exec 3<>"/dev/tcp/127.0.0.1/${KUBE_PROXY_URL##*:}"
	address=$(grep -o "\"address\":\"[^\"]*" "${KUBECTL_BASTION_OVERLAY%.*}.json" | head -1)
	printf "CONNECT %s HTTP/1.1\r\n\r\n" "${address##*\"}" >&3; read -r _ <&3'
`

// through runs a script in a scope, and expects that it, and not only the plugin's probe, used the bastion.
func (u *user) through(flags, script string, args ...string) shell.Result {
	u.t.Helper()
	const opened = "server_request_direct_tcpip"
	before := strings.Count(u.bastion.Log.String(), opened)
	result := u.sh(`exec kubectl bastion run --via bastion `+flags+` -- sh -ec "$@"`, append([]string{takeProbe + script, "sh"}, args...)...)
	expect.OK(u.t, result)
	expect.Output(u.t, u.bastion.Log, fmt.Sprintf(`(?s)(.*%s){%d}`, opened, before+2))
	return result
}

func TestHelmInstallsARelease(t *testing.T) {
	u := newUser(t)
	u.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")
	u.write("chart/templates/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: from-helm}}")
	helm := clientsBin(t) + "/helm"
	u.through("", `"$1" upgrade --install release ./chart -n helm --create-namespace`, helm)
	expect.OK(t, u.through("--mode port --flatten", `"$1" --kubeconfig "$KUBECONFIG" list -n helm`, helm), "deployed")
}

func TestPythonClientWorksInPortMode(t *testing.T) {
	u := newUser(t)
	// Python takes the last file's current context, and this one leads nowhere.
	u.write("last", strings.ReplaceAll(strings.Replace(adminKubeconfig(), api.Address, closedPort, 1), "kubernetes", "other"))
	u = u.with("KUBECONFIG=.kube/config:last")
	const program = "from kubernetes import client, config; config.load_kube_config(); print(client.CoreV1Api().read_namespace('default').status.phase)"
	for _, flags := range []string{"--mode port", "--mode port --flatten"} {
		expect.OK(t, u.through(flags, `"$1" -c "$2"`, clientsBin(t)+"/python3", program), "Active")
	}
}

func TestPortModeKeepsTLSChecksOnAndLeavesNoCache(t *testing.T) {
	u := newUser(t).with("NO_PROXY=.corp")
	output := expect.OK(t, u.through("--mode port", `kubectl get namespace default; ls .kube/cache/discovery; env; cat "$KUBECTL_BASTION_OVERLAY"`))
	expect.Contains(t, output, "127.0.0.1_", "tls-server-name: 127.0.0.1", "NO_PROXY=.corp,127.0.0.1,localhost", "no_proxy=.corp,127.0.0.1,localhost")
	expect.Lacks(t, output, api.URL(), "proxy-url", "K8S_AUTH_PROXY", "KUBECTL_BASTION_PROXY", "HTTPS_PROXY", "insecure")
	expect.Equal(t, expect.OK(t, u.sh("ls .kube/cache/discovery")), "")

	u.write(".kube/config", strings.Replace(adminKubeconfig(), "    server:", "    tls-server-name: other.name\n    server:", 1))
	expect.Exit(t, u.kubectl("bastion", "--via", "bastion", "--mode", "port", "--", "get", "--raw", "/api"),
		1, "not other.name")
}

func TestSavedModeAppliesUnlessTheFlagSaysOtherwise(t *testing.T) {
	u := newUser(t)
	expect.OK(t, u.sh("kubectl bastion set --mode port first; kubectl kubeconfig-audit undo --yes"))
	expect.Equal(t, u.read(".kube/config"), adminKubeconfig())
	expect.OK(t, u.sh("kubectl bastion set --mode port first; kubectl bastion set bastion; kubectl bastion list"),
		"in port mode", "  port  ")
	expect.Lacks(t, expect.OK(t, u.inScope("env")), "K8S_AUTH_PROXY")
	expect.OK(t, u.kubectl("bastion", "run", "--mode", "proxy", "--", "env"), "K8S_AUTH_PROXY")
	u.write(".kube/config", strings.Replace(u.read(".kube/config"), "mode: port", "mode: socks", 1))
	expect.Error(t, u.inScope("true"), 125, `the mode "socks" saved`, "set --mode proxy")
}

// asUser replaces the admin's credentials with a YAML mapping.
func asUser(kubeconfig, credentials string) string {
	before, _, _ := strings.Cut(kubeconfig, "  user:\n")
	return before + "  user: " + credentials + "\n"
}

func TestEveryKindOfCredentialWorksFromAListWithRelativePaths(t *testing.T) {
	t.Parallel()
	for name, credentials := range map[string]string{
		"certificate files": "{client-certificate: admin.crt, client-key: admin.key}",
		"token":             "{token: " + apiserver.AdminToken + "}",
		"token file":        "{tokenFile: token}",
		"plugin":            "{exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never}}",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.write("clusters/ca.crt", string(api.CA.CertPEM))
			u.write("clusters/config", fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: %q, certificate-authority: ca.crt}}]}", api.URL()))
			u.write("users/config", "users: [{name: u, user: "+credentials+"}]")
			u.write("users/admin.crt", string(api.Admin.CertPEM))
			u.write("users/admin.key", string(api.Admin.KeyPEM))
			u.write("users/token", apiserver.AdminToken)
			expect.OK(t, u.sh(`printf '#!/bin/sh\necho '\''%s'\' "$1" >users/login; chmod +x users/login`,
				`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"`+apiserver.AdminToken+`"}}`))
			u = u.with("KUBECONFIG=absent:clusters/config:users/config")
			for _, flags := range []string{"", "--mode port", "--flatten"} {
				expect.OK(t, u.through(flags, "cd /; kubectl auth whoami"), "admin")
			}
			expect.OK(t, u.kubectl("bastion", "check", "--via", "bastion"), "admin")
		})
	}
}

func TestFlattenGivesOnePrivateFileThatStandsAlone(t *testing.T) {
	u := newUser(t)
	u.write(".kube/config", asUser(adminKubeconfig(), "{client-certificate: crt, client-key: key}")+"- {name: other, user: {token: not-for-this-command}}\n")
	u.write(".kube/crt", string(api.Admin.CertPEM))
	u.write(".kube/key", string(api.Admin.KeyPEM))
	output := expect.OK(t, u.through("--flatten", `kubectl bastion -- config get-users | grep -q other
		mv .kube away; ls -l "$KUBECONFIG"; cat "$KUBECONFIG"; kubectl --kubeconfig "$KUBECONFIG" get --raw /readyz; mv away .kube`))
	expect.Contains(t, output, "-rw-------", "client-key-data")
	expect.Lacks(t, output, "not-for-this-command")
	expect.Equal(t, expect.OK(t, u.sh("ls -A "+scopesFolder)), "")

	u.write(".kube/config", asUser(adminKubeconfig(), "{auth-provider: {name: oidc, config: {refresh-token: once}}}"))
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "--flatten", "--", "true"),
		125, "would lock you out", "leave out --flatten")
}

// gateway serves the API server under a path, as Rancher does.
func gateway(t *testing.T, path string, serving pki.Pair) string {
	trusted := x509.NewCertPool()
	trusted.AddCert(api.CA.Certificate)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: api.Address})
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12}}
	certificate, err := tls.X509KeyPair(serving.CertPEM, serving.KeyPEM)
	expect.NoError(t, err)
	server := httptest.NewUnstartedServer(http.StripPrefix(path, proxy))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // each probe is a failed handshake
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL + path
}

func TestServerURLKeepsItsPath(t *testing.T) {
	u := newUser(t)
	server := gateway(t, "/k8s/clusters/c-1", api.CA.Issue(pki.Request{Hosts: []string{"127.0.0.1"}}))
	u.write(".kube/config", asUser(pki.Kubeconfig(server, api.CA, api.Admin), "{token: "+apiserver.AdminToken+"}"))
	for _, mode := range []string{"proxy", "port"} {
		expect.OK(t, u.through("--mode "+mode, "kubectl get namespace default"), "Active")
	}
	expect.OK(t, u.kubectl("bastion", "check", "--via", "bastion"), "known as token-admin")
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "-L", "pod/absent:80", "--", "true"),
		125, `pods "absent" not found`, "")
}

func TestCredentialPluginReachesAnIssuerBehindTheBastion(t *testing.T) {
	u := newUser(t)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, apiserver.AdminToken)
	}))
	defer issuer.Close()
	address := issuer.Listener.Addr().String()
	u.write("login.py", `import http.client, os, sys
if "SSO_ADDR" in os.environ:
    issuer = http.client.HTTPConnection(os.environ["SSO_ADDR"])
else:
    issuer = http.client.HTTPConnection(os.environ["KUBECTL_BASTION_PROXY"].removeprefix("http://"))
    issuer.set_tunnel(sys.argv[1])
issuer.request("GET", "/")
print(issuer.getresponse().read().decode())`)
	u.write(".kube/config", asUser(adminKubeconfig(), fmt.Sprintf(
		"{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: %q, args: [%q, %q]}}", clientsBin(t)+"/python3", u.path("login.py"), address)))
	for _, flags := range []string{"--allow-host " + address, "-L SSO=" + address} {
		expect.OK(t, u.through(flags, "kubectl auth whoami"), "token-admin")
		// The plugin's own requests get as far as the missing pod.
		expect.Error(t, u.sh("kubectl bastion run --via bastion -L pod/absent:80 "+flags+" -- true"),
			125, `pods "absent" not found`, "")
	}
}

func TestScopeInsideAScopeWorksInEveryMode(t *testing.T) {
	u := newUser(t)
	for outer, inner := range map[string]string{"--mode port": "", "--flatten": "--mode port", "": "--flatten"} {
		expect.OK(t, u.through(outer, "kubectl bastion run "+inner+" -- kubectl get --raw /readyz"), "ok")
	}
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 3)
	// The outer tunnel leads to no other host, so this takes a login of its own.
	echo := echoServer(t)
	u.through("", `kubectl bastion run -L "A=$1" --allow-host "$1" -- kubectl get --raw /readyz`, echo)
	expect.Equal(t, u.loginsTo(u.bastion, echo), 5)
}
