//go:build loopback

package loopback

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// The provider is two programs in one, and each reads the settings in its own way.
const (
	typedResource = `resource "kubernetes_config_map_v1" "typed" {
  metadata { name = "NAME-typed" }
}
`
	manifestResource = `resource "kubernetes_manifest" "manifest" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "NAME-manifest", namespace = "default" } }
}
`
	usersKubeconfig = `config_path = "~/.kube/config"`
	tofuApply       = "tofu apply -auto-approve -no-color"
)

// stagingAndProd is a kubeconfig whose current context is prod. Its user "nobody" has no rights.
func stagingAndProd(t *testing.T, staging, prod *apiserver.Server) string {
	config := clientcmdapi.NewConfig()
	config.CurrentContext = "prod"
	for name, server := range map[string]*apiserver.Server{"staging": staging, "prod": prod} {
		config.Clusters[name] = &clientcmdapi.Cluster{Server: server.URL(), CertificateAuthorityData: server.CA.CertPEM}
		config.AuthInfos[name] = authInfo(server.Admin)
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	config.AuthInfos["nobody"] = authInfo(staging.CA.Issue(pki.Request{Name: "nobody"}))
	content, err := clientcmd.Write(*config)
	expect.NoError(t, err)
	return string(content)
}

func authInfo(client pki.Pair) *clientcmdapi.AuthInfo {
	return &clientcmdapi.AuthInfo{ClientCertificateData: client.CertPEM, ClientKeyData: client.KeyPEM}
}

// withTofu gives the user a module, and an OpenTofu that can install providers only from its own folder.
func (u *user) withTofu(group, provider, resources string) *user {
	bin, err := programs.Install(u.t.Context(), group)
	expect.NoError(u.t, err)
	mirror := filepath.Join(bin, "..", "plugins")
	u.write(".tofurc", fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror))
	u.write("main.tf", `terraform {
  required_providers {
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
  }
}
provider "kubernetes" {
`+provider+"\n}\n"+resources)
	u = u.with("PATH=" + strings.Join([]string{pluginsBin, toolsBin, bin, "/usr/bin:/bin"}, ":"))
	expect.OK(u.t, u.sh("tofu init"))
	return u
}

// configMapsIn gives the ends of the names that start with the prefix.
func configMapsIn(t *testing.T, server *apiserver.Server, prefix string) string {
	list, err := server.Client.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
	expect.NoError(t, err)
	var names []string
	for _, item := range list.Items {
		name, found := strings.CutPrefix(item.Name, prefix+"-")
		if found {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func TestOpenTofuReachesTheTunnelledClusterOrNone(t *testing.T) {
	t.Parallel()
	staging := api
	prod, err := apiserver.Start(t.Context(), clusterBin, t.TempDir(), apiserver.Options{})
	expect.NoError(t, err)
	t.Cleanup(prod.Stop)

	t.Run("two-aliases", func(t *testing.T) { applyToBoth(newUser(t), staging, prod) })

	const refused = "this tunnel leads only to"
	for name, c := range map[string]struct {
		variables                  []string
		provider, resources, flags string
		// oldProvider is version 2, which for manifests puts its variables before its block.
		oldProvider bool
		// before starts the command that applies.
		before string
		// inStaging is what must be made there. Without it, the apply must fail with the failure.
		inStaging, failure string
	}{
		"proxy": {
			flags: "--context staging", provider: usersKubeconfig,
			resources: typedResource + manifestResource, inStaging: "manifest typed",
		},
		"port": {
			flags: "--context staging --mode port", provider: usersKubeconfig,
			resources: typedResource + manifestResource, inStaging: "manifest typed",
		},
		"flattened": {
			flags: "--context staging --mode port --flatten", before: `KUBE_CONFIG_PATH="$KUBECONFIG"`,
			resources: typedResource, inStaging: "typed",
		},
		"flag-over-variable": {
			flags: "--context staging --mode port", variables: []string{"KUBE_CTX=prod"}, provider: usersKubeconfig,
			resources: typedResource, inStaging: "typed",
		},
		"cluster-and-user": {
			flags: "--cluster staging --user staging --mode port", provider: usersKubeconfig,
			resources: typedResource + manifestResource, inStaging: "manifest typed",
		},
		"nested": {
			flags: "--context staging", before: "kubectl bastion run --mode port --", provider: usersKubeconfig,
			resources: typedResource, inStaging: "typed",
		},
		"lesser-user": {
			flags: "--context staging --user nobody", provider: usersKubeconfig,
			resources: typedResource, failure: `User "nobody" cannot create`,
		},
		"own-context": {
			flags: "--context staging --mode port", provider: usersKubeconfig + "\nconfig_context = \"prod\"",
			resources: typedResource, failure: refused,
		},
		"own-context-manifest": {
			flags: "--context staging", provider: usersKubeconfig + "\nconfig_context = \"prod\"",
			resources: manifestResource, failure: refused,
		},
		"own-context-old-provider": { // the manual warns of this
			flags: "--context staging", provider: usersKubeconfig + "\nconfig_context = \"prod\"",
			resources: manifestResource, oldProvider: true, inStaging: "manifest",
		},
		"forgotten-flag": {
			flags: "--mode port", provider: usersKubeconfig + "\nconfig_context = \"staging\"",
			resources: manifestResource, oldProvider: true, failure: refused,
		},
	} {
		t.Run(name, func(t *testing.T) {
			prefix := "tofu." + name + ".map"
			group := "opentofu"
			if c.oldProvider {
				group = "opentofu-provider-2"
			}
			u := newUser(t).with(c.variables...)
			u = u.withTofu(group, c.provider, strings.ReplaceAll(c.resources, "NAME", prefix))
			u.write(".kube/config", stagingAndProd(t, staging, prod))
			result := u.sh("kubectl bastion run --via bastion "+c.flags+` -- sh -c "$1"`, takeProbe+c.before+" "+tofuApply)
			expect.Equal(t, "in prod: "+configMapsIn(t, prod, prefix), "in prod: ")
			if c.inStaging == "" {
				expect.Exit(t, result, 1)
				expect.Contains(t, strings.Join(strings.Fields(result.Output), " "), c.failure)
			} else {
				expect.OK(t, result)
				// The first connection through the bastion is the plugin's own.
				expect.Output(t, u.bastion.Log, `(?s)(.*server_request_direct_tcpip){2}`)
			}
			expect.Equal(t, configMapsIn(t, staging, prefix), c.inStaging)
		})
	}
}

// applyToBoth has each cluster behind a bastion of its own.
func applyToBoth(u *user, staging, prod *apiserver.Server) {
	const prefix = "tofu.aliases.map"
	kubeconfig := stagingAndProd(u.t, staging, prod)
	var blocks strings.Builder
	for i, name := range []string{"staging", "prod"} {
		server, private := []*apiserver.Server{staging, prod}[i], fmt.Sprint("127.0.0.1:", 2+i)
		u.knownMock("to-"+name, &sshd.Mock{Config: anyKey(), Network: map[string]string{private: server.Address}})
		kubeconfig = strings.Replace(kubeconfig, server.Address, private, 1)
		fmt.Fprintf(&blocks, `provider "kubernetes" {
  alias = "%[1]s"
  config_context = "%[1]s"
  %[2]s
}
resource "kubernetes_config_map_v1" "%[1]s" {
  provider = kubernetes.%[1]s
  metadata { name = "%[3]s-%[1]s" }
}
`, name, usersKubeconfig, prefix)
	}
	u = u.withTofu("opentofu", usersKubeconfig, blocks.String())
	u.write(".kube/config", kubeconfig)
	expect.OK(u.t, u.sh("for name in staging prod; do kubectl-bastion set --context $name to-$name; done; kubectl bastion run -- "+tofuApply))
	expect.Equal(u.t, configMapsIn(u.t, staging, prefix)+" and "+configMapsIn(u.t, prod, prefix), "staging and prod")
}

func TestSelectingVariablesFollowTheFlagsOrGetAWarning(t *testing.T) {
	u := newUser(t)
	u.write(".kube/config", stagingAndProd(t, api, api))
	const show = `sh -c 'echo "$KUBE_CTX/$KUBE_CTX_CLUSTER/$KUBE_CTX_AUTH_INFO/$HELM_KUBECONTEXT"'`
	const inner = " -- kubectl bastion run "
	for _, c := range []struct{ variables, flags, want, warned string }{
		{want: "///"},
		{flags: "--context staging", want: "staging///staging"},
		{flags: "--cluster staging --user nobody", want: "/staging/nobody/"},
		{variables: "KUBE_CTX=prod HELM_KUBECONTEXT=prod", flags: "--context staging", want: "staging///staging"},
		{variables: "KUBE_CTX=prod", want: "prod///"},
		{variables: "KUBE_CTX=staging", want: "staging///", warned: "KUBE_CTX"},
		{variables: "KUBE_CTX_CLUSTER=staging", want: "/staging//", warned: "KUBE_CTX_CLUSTER"},
		{variables: "KUBE_CTX_AUTH_INFO=nobody", want: "//nobody/", warned: "KUBE_CTX_AUTH_INFO"},
		{variables: "HELM_KUBECONTEXT=staging", want: "///staging", warned: "HELM_KUBECONTEXT"},
		{variables: "KUBE_HOST=" + closedPort, want: "///", warned: "KUBE_HOST"},
		{flags: "--context staging --user nobody" + inner, want: "staging//nobody/staging"},
		{flags: "--context staging --user nobody" + inner + "--context prod", want: "prod//prod/prod"},
	} {
		result := u.sh(c.variables + " kubectl bastion run --via bastion " + c.flags + " -- " + show)
		expect.Equal(t, expect.OK(t, result), c.want)
		if c.warned == "" {
			expect.Equal(t, result.Stderr, "")
		} else {
			expect.Contains(t, result.Stderr, "warning: $"+c.warned+" is set")
		}
	}
}
