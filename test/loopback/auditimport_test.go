//go:build loopback

package loopback

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/controlplane"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

func TestImportMakesTheFileAndASecondRunChangesNothing(t *testing.T) {
	u := newAuditor(t)
	add := []string{"import", "--from", u.write("new.conf", adminKubeconfig()), "--name", "prod"}
	expect.Error(t, u.audit(), 2, "no kubeconfig was found", "kubeconfig-audit import")
	expect.OK(t, u.audit(append(add, "--dry-run")...), "+    client-key-data: ***", "dry run")
	expect.Exit(t, u.sh("ls .kube"), 2)

	expect.OK(t, u.audit(append(add, "--yes")...), `as "kubernetes-admin"`, "is made")
	expect.Equal(t, expect.OK(t, u.sh("find .kube -perm 600")), homeConfig)
	expect.Equal(t, expect.OK(t, u.kubectl("config", "view", "-o", "jsonpath={.current-context} {..name}")), "prod prod prod prod")
	expect.Equal(t, u.whoami(), "kubernetes-admin")
	made := u.read(homeConfig)
	expect.OK(t, u.audit(add...), "already")
	expect.OK(t, u.audit("import", "--from", "new.conf"), `"prod"`, "already")

	u.write("new.conf", afterRebuild(person("jo")))
	expect.Exit(t, u.audit(append(add, "--yes")...), 1, "overwrites none", "--name")
	expect.Equal(t, u.read(homeConfig), made)
	expect.OK(t, u.audit("undo", "--yes"), "remove the file")
	expect.Exit(t, u.sh("ls "+homeConfig), 2)
}

func TestImportKeepsWhatIsThereAndRefusesWhatItCannotProve(t *testing.T) {
	u := newAuditor(t)
	var e entries
	e.cluster("dev", closedPort, api.CA)
	e.user("taken", api.Admin)
	e.context("dev", "dev", "taken")
	u.write(homeConfig, e.file("dev"))
	u.write("later", "users: [{name: hidden, user: {token: hunter2}}]\n")
	u = u.with("KUBECONFIG=absent:" + homeConfig + ":later")
	importing := func(name, content string, flags ...string) []string {
		return append([]string{"import", "--yes", "--name", name, "--from", u.write("in/new", content)}, flags...)
	}
	u.writeCredential("token", execVersion, map[string]string{"token": apiserver.AdminToken})
	plugin := withPlugin(adminKubeconfig(), "cat token")
	atLoopback := strings.Replace(adminKubeconfig(), api.Address, closedPort, 1)
	for _, test := range []struct{ name, content, says string }{
		{"taken", adminKubeconfig(), `another user named "taken"`},
		{"hidden", adminKubeconfig(), "later:1"},
		{"prod", pki.FromEarlierCluster(api.URL()), "with ca-mismatch"},
		{"prod", withUser(adminKubeconfig(), "token: hunter2"), "with token-rejected"},
		{"prod", withCA(adminKubeconfig(), "insecure-skip-tls-verify: true"), "is not verified"},
		{"prod", withCA(adminKubeconfig(), "certificate-authority: absent.crt"), "cannot be read here"},
		{"prod", plugin, "--exec-credentials"},
		{"prod", atLoopback, "--server https://"},
		{"prod", strings.Replace(adminKubeconfig(), "  name: kubernetes\n", "  name: other\n", 1), "correct the name of its cluster"},
		{"prod", "<html>", "does not load"},
	} {
		expect.Exit(t, u.audit(importing(test.name, test.content)...), 1, test.says, "nothing was changed")
	}
	expect.Equal(t, u.read(homeConfig), e.file("dev"))

	u.write("in/ca.crt", string(api.CA.CertPEM))
	pasted := "<<EOT\n" + withCA(atLoopback, "certificate-authority: ca.crt") + "EOT\n"
	expect.OK(t, u.audit(importing("no: #1", pasted, "--server", api.URL())...), "use-context 'no: #1'")
	expect.OK(t, u.audit(importing("sso", plugin, "--exec-credentials")...))
	expect.OK(t, u.sh("rm -r in"))
	expect.Contains(t, u.read(homeConfig), "# mine\ncurrent-context: dev\n", e.clusters, e.contexts, e.users)
	expect.Equal(t, []bool{u.kubectlWorks("--context=no: #1"), u.kubectlWorks("--context=sso")}, []bool{true, true})
}

func TestImportCountsOnlyAContextThatWorksAsThereAlready(t *testing.T) {
	u := newAuditor(t)
	// This is a plain copy of a control plane's file, whose server is that machine's loopback.
	copied := strings.Replace(adminKubeconfig(), api.Address, closedPort, 1)
	u.write(homeConfig, copied)
	add := []string{"import", "--yes", "--from", u.write("new.conf", adminKubeconfig())}
	expect.Exit(t, u.audit(append(add, "--name", currentContext)...), 1, "already, but fails with unreachable")
	expect.Equal(t, u.read(homeConfig), copied)

	expect.OK(t, u.audit(add...), "is done", "use-context 127.0.0.1")
	expect.Equal(t, u.kubectlWorks("--context=127.0.0.1"), true)
	expect.OK(t, u.audit(add...), `"127.0.0.1"`, "already")
}

func TestImportGivesNoEntryToAnotherContextAndTakesNoUnprintableName(t *testing.T) {
	u := newAuditor(t)
	var e entries
	e.cluster("dev", closedPort, api.CA)
	e.user("dev", api.Admin)
	e.context("lacks-user", "dev", "prod")
	e.context("lacks-cluster", "stage", "dev")
	u.write(homeConfig, e.file("lacks-user"))
	var source entries
	source.cluster(`"a\e[2K"`, api.Address, api.CA)
	source.user("jo", api.CA.Issue(person("jo")))
	source.context("new", `"a\e[2K"`, "jo")
	add := []string{"import", "--yes", "--from", u.write("new.conf", source.file("new"))}

	expect.Exit(t, u.audit(append(add, "--name=prod")...), 1, `"lacks-user" names a user "prod"`)
	expect.Exit(t, u.audit(append(add, "--name=stage")...), 1, `"lacks-cluster" names a cluster "stage"`)
	expect.Equal(t, u.read(homeConfig), e.file("lacks-user"))
	expect.OK(t, u.audit(add...), "use-context 127.0.0.1")
}

func TestImportFromHostFindsAnAddressThatWorksAndVerifies(t *testing.T) {
	t.Parallel()
	outside, err := sshd.NewCable(t.Context(), "127.0.0.2", api.Address)
	expect.NoError(t, err)
	// As in k3s, the machine's file has its own loopback.
	at := func(address string) string { return strings.Replace(adminKubeconfig(), api.Address, address, 1) }
	listensOutside := controlplane.Machine{AdminKubeconfig: at("127.0.0.1:" + outside.Port), OwnAddress: "127.0.0.2"}
	listensInside := controlplane.Machine{
		AdminKubeconfig: at(closedPort), OwnAddress: "127.0.0.2", Reaches: map[string]string{closedPort: api.Address},
	}
	for name, test := range map[string]struct {
		machine             controlplane.Machine
		flags               []string
		server, verify, via string
	}{
		"an address of its own":  {controlplane.Machine{AdminKubeconfig: adminKubeconfig(), OwnAddress: "127.0.0.1"}, nil, api.Address, "", ""},
		"not in the certificate": {listensOutside, nil, outside.Address, "127.0.0.1", ""},
		"through the bastion":    {listensOutside, []string{"--via", "bastion"}, outside.Address, "127.0.0.1", "bastion"},
		"through the machine":    {listensInside, []string{"--via", "bastion"}, closedPort, "", "bastion,cp1"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.withControlPlane(test.machine)
			u.write(homeConfig, "")
			add := append([]string{"import", "--from-host", "cp1", "--yes"}, test.flags...)
			expect.OK(t, u.audit(add...), "→ cp1  add a cluster")
			config, err := kubeconfig.Load(u.path(homeConfig))
			expect.NoError(t, err)
			cluster := config.Cluster("cp1").Cluster
			saved, err := kubeconfig.SavedBastion(cluster)
			expect.NoError(t, err)
			expect.Equal(t, []string{cluster.Server, cluster.TLSServerName, saved.Via}, []string{"https://" + test.server, test.verify, test.via})
			if test.via == "" {
				expect.Equal(t, u.kubectlWorks(), true)
			} else {
				expect.OK(t, u.kubectl("bastion", "--", "auth", "whoami"), "kubernetes-admin")
			}
			made := u.read(homeConfig)
			expect.OK(t, u.audit(add...), "already")
			expect.Equal(t, u.read(homeConfig), made)
		})
	}
}

func TestImportFromHostReadsNoFileOfThisMachine(t *testing.T) {
	u := newUser(t)
	named := withUser(adminKubeconfig(), "tokenFile: "+u.write("token", apiserver.AdminToken))
	u.withControlPlane(controlplane.Machine{AdminKubeconfig: named, OwnAddress: "127.0.0.1"})
	expect.Exit(t, u.audit("import", "--from-host", "cp1", "--yes"), 1, "tokenFile names a file that cannot be read here")
}

func TestEmptiedKubeconfigSaysWhatEmptiedItAndPointsToImport(t *testing.T) {
	u := newAuditor(t)
	u.write(homeConfig, pki.FromEarlierCluster(api.URL()))
	expect.OK(t, u.audit("prune", "--ca-mismatch", "--yes"))
	const hint = "hint: kubectl kubeconfig-audit import --from-host"
	for _, result := range []string{u.audit().Output, u.audit("fix", "--from", u.write("fresh", adminKubeconfig())).Output} {
		expect.Contains(t, result, "`kubeconfig-audit prune` removed the last", hint)
		expect.Lacks(t, result, "cut short")
	}
	expect.Error(t, u.audit("fix", "--context", currentContext), 2, "no context named", "import")
	expect.OK(t, u.audit("import", "--from", "fresh", "--name", "prod", "--yes"))
	expect.Equal(t, u.kubectlWorks(), true)
	expect.Lacks(t, u.read(homeConfig), "{")
}
