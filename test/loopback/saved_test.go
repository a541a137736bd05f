//go:build loopback

package loopback

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

type listing struct {
	Bastions []struct{ Cluster, Server, Via, File string }
}

func TestSetListAndUnset(t *testing.T) {
	u := newUser(t)
	original := "# keep me\n" + adminKubeconfig() + "unknown: field\n"
	u.write(".kube/config", original)
	expect.Equal(t, expect.OK(t, u.kubectl("bastion", "list"), "No bastion is saved"), "")

	expect.OK(t, u.kubectl("bastion", "set", "ops@gate:2222,inner"),
		`now has the bastion "ops@gate:2222,inner" in ~/.kube/config`)
	saved := "    extensions:\n    - name: belay/bastion\n      extension:\n        version: 1\n        via: ops@gate:2222,inner\n  name: kubernetes\n"
	expect.Equal(t, u.read(".kube/config"), strings.Replace(original, "  name: kubernetes\n", saved, 1))
	expect.Equal(t, expect.OK(t, u.sh("cat .local/state/belay/backups/*/content"))+"\n", original)
	expect.OK(t, u.kubectl("bastion", "set", "ops@gate:2222,inner"), "already has")

	expect.OK(t, u.kubectl("bastion", "list"), "CLUSTER", "kubernetes  ops@gate:2222,inner  "+api.URL())
	expect.Equal(t, expect.JSON[listing](t, u.kubectl("bastion", "list", "-o", "json")).Bastions,
		[]struct{ Cluster, Server, Via, File string }{{"kubernetes", api.URL(), "ops@gate:2222,inner", u.path(".kube/config")}})

	expect.OK(t, u.kubectl("bastion", "unset"), "no longer has a bastion")
	expect.Equal(t, u.read(".kube/config"), original)
	expect.OK(t, u.kubectl("bastion", "unset"), "has no saved bastion")
}

func TestSavedBastionSurvivesKubectlsOwnRewrite(t *testing.T) {
	u := newUser(t)
	expect.OK(t, u.sh("kubectl bastion set first; kubectl config set-context --current --namespace shop; kubectl bastion set bastion"))
	expect.OK(t, u.kubectl("bastion", "--", "get", "namespace", "default"))
	expect.OK(t, u.kubectl("bastion", "unset"))
	expect.Lacks(t, u.read(".kube/config"), "extension")
}

func TestSetEditsTheFileThatDefinesTheClusterNeverTheOverlay(t *testing.T) {
	u := newUser(t)
	const first = "current-context: " + currentContext + "\n"
	u = u.with("KUBECONFIG=" + u.write("first", first) + ":.kube/config")
	result := u.inScope(`kubectl bastion set saved-inside; kubectl bastion list; ! grep saved-inside "$KUBECTL_BASTION_OVERLAY"`)
	expect.Lacks(t, expect.Exit(t, result, 0, "saved-inside").Output, "warning", scopesFolder)
	expect.Contains(t, u.read(".kube/config"), "via: saved-inside")
	expect.Equal(t, u.read("first"), first)
}

func TestSetChangesNothingOnBadInput(t *testing.T) {
	u := newUser(t)
	expect.Error(t, u.kubectl("bastion", "set"), 2, "DEST is missing", "kubectl bastion set --help")
	expect.Error(t, u.kubectl("bastion", "set", "a", "b"), 2, "one argument too many", "--help")
	expect.Error(t, u.kubectl("bastion", "set", "a b"), 2, "is not valid", "[USER@]HOST[:PORT]")
	expect.Error(t, u.kubectl("bastion", "set", "--", "-oProxyCommand=x"), 2, `starts with "-"`, "[USER@]HOST[:PORT]")
	expect.Error(t, u.kubectl("bastion", "set", "--context", "typo", "bastion"),
		1, `no context named "typo"`, currentContext)
	u.write(".kube/config.lock", "")
	expect.Error(t, u.kubectl("bastion", "set", "bastion"),
		1, "was not changed: another program holds", "rm "+u.path(".kube/config.lock"))
	expect.Equal(t, u.read(".kube/config"), adminKubeconfig())
}
