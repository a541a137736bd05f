//go:build loopback

package loopback

import (
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

const allowChange = "--allow-identity-change"

func person(name string, groups ...string) pki.Request {
	return pki.Request{Name: name, Groups: groups}
}

// beforeRebuild is a user's kubeconfig for the cluster that had this address earlier.
func beforeRebuild(who pki.Request) string {
	old := pki.NewCA("kubernetes")
	return pki.Kubeconfig(api.URL(), old, old.Issue(who))
}

func afterRebuild(who pki.Request) string {
	return pki.Kubeconfig(api.URL(), api.CA, api.CA.Issue(who))
}

func jwtOf(subject string) string {
	claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"sub": %q}`, subject))
	return "hunter2." + claims + ".x"
}

func (u *user) whoami() string {
	return expect.OK(u.t, u.kubectl("auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"))
}

func TestFixKeepsWhoTheUserIsUnlessAllowed(t *testing.T) {
	t.Parallel()
	const masters, admins = "system:masters", "kubeadm:cluster-admins"
	viewer := person("viewer", "viewers")
	expiring := viewer
	expiring.NotBefore = time.Now().AddDate(-1, 0, 0)
	expiring.NotAfter = time.Now().Add(time.Hour)
	adminToken := tokenKubeconfig(api.URL(), api.CA)
	tokenField := "    token: " + apiserver.AdminToken + "\n"
	account := withUser(adminKubeconfig(), "token: "+jwtOf("system:serviceaccount:shop:reader"))
	for name, test := range map[string]struct {
		stale, fresh string
		refused      bool
	}{
		"viewer to administrator":  {beforeRebuild(viewer), adminKubeconfig(), true},
		"viewer about to expire":   {afterRebuild(expiring), adminKubeconfig(), true},
		"viewer to a token":        {beforeRebuild(viewer), adminToken, true},
		"viewer gains a token":     {beforeRebuild(viewer), afterRebuild(viewer) + tokenField, true},
		"viewer gains a group":     {beforeRebuild(viewer), afterRebuild(person("viewer", "viewers", masters)), true},
		"administrator by name":    {beforeRebuild(person("kubernetes-admin")), adminKubeconfig(), true},
		"a named administrator":    {beforeRebuild(person("alice", masters)), adminKubeconfig(), true},
		"hidden by impersonation":  {beforeRebuild(viewer) + "    as: viewer\n", adminKubeconfig(), true},
		"service account":          {account, adminKubeconfig(), true},
		"password":                 {withUser(adminKubeconfig(), "username: bob, password: hunter2"), adminToken, true},
		"viewer's own file":        {beforeRebuild(viewer), afterRebuild(viewer), false},
		"viewer loses a group":     {beforeRebuild(viewer), afterRebuild(person("viewer")), false},
		"only the CA is stale":     {withCA(afterRebuild(viewer), ""), adminKubeconfig(), false},
		"same user, now a token":   {beforeRebuild(person("token-admin", masters)), adminToken, false},
		"kubeadm 1.28 to 1.29":     {beforeRebuild(administrator), afterRebuild(person("kubernetes-admin", admins)), false},
		"kubeadm 1.29 to 1.28":     {beforeRebuild(person("kubernetes-admin", admins)), adminKubeconfig(), false},
		"k3s rebuilt with kubeadm": {beforeRebuild(person("system:admin", masters)), adminKubeconfig(), false},
	} {
		t.Run(name, func(t *testing.T) {
			u := newAuditor(t)
			u.write(homeConfig, test.stale)
			fix := []string{"fix", "--yes", "--context", currentContext, "--from", u.write("fresh", test.fresh)}
			if !test.refused {
				expect.Lacks(t, expect.Exit(t, u.audit(fix...), 0, "is done").Output, "warning")
				return
			}
			expect.Exit(t, u.audit(fix...), 1, "would change who you are", allowChange, "nothing was changed")
			expect.Equal(t, u.read(homeConfig), test.stale)
			expect.OK(t, u.audit(append(fix, allowChange)...), "warning: ", "changes who you are", "is done")
		})
	}
}

func TestFixOfAFolderMendsOnlyTheAdministratorsFiles(t *testing.T) {
	u := newAuditor(t)
	viewer := beforeRebuild(person("viewer"))
	u.write("team/admin", pki.FromEarlierCluster(api.URL()))
	u.write("team/viewer", viewer)
	u.write("team/ocp/auth/kubeconfig", viewer)
	fresh := u.write("fresh", adminKubeconfig())
	expect.Exit(t, u.audit("fix", "team", "--yes", "--from", fresh), 1, "would change who you are")
	expect.Equal(t, u.read("team/admin"), adminKubeconfig())
	expect.Equal(t, u.read("team/viewer"), viewer)
	expect.Equal(t, u.read("team/ocp/auth/kubeconfig"), viewer)
}

func TestFixPicksTheUsersOwnCredentialAmongSeveral(t *testing.T) {
	u := newAuditor(t)
	var fresh entries
	fresh.cluster("c", api.Address, api.CA)
	fresh.user("admin", api.Admin)
	fresh.user("viewer", api.CA.Issue(person("viewer")))
	fresh.context("admin", "c", "admin")
	fresh.context("viewer", "c", "viewer")
	u.write(homeConfig, beforeRebuild(person("viewer")))
	expect.OK(t, u.audit("fix", "--yes", "--from", u.write("fresh", fresh.file("admin"))))
	expect.Equal(t, u.whoami(), "viewer")
}

// The loopback tier's sshd runs no commands, so this gives the library what --from-host would.
func TestLibraryKeepsWhoTheUserIsByDefault(t *testing.T) {
	u := newAuditor(t)
	sources := []audit.Source{{Files: []string{u.write("viewer", beforeRebuild(person("viewer")))}}}
	fetch := func(context.Context, *kubeconfig.Target) (*kubeconfig.Config, error) {
		return kubeconfig.Read("cp1", strings.NewReader(adminKubeconfig()))
	}
	trust := audit.Trust{Fresh: fetch, Remote: true}
	plan, err := audit.PlanFix(t.Context(), sources, trust, audit.Options{Timeout: time.Minute})
	expect.NoError(t, err)
	expect.Equal(t, len(plan.Drafts), 0)
	expect.Contains(t, plan.Left.Findings[0].Hint, allowChange)
}

func TestFixPutsNoOtherUserInAPluginsPlace(t *testing.T) {
	u := newAuditor(t)
	u.writeCredential("token", execVersion, map[string]string{"token": jwtOf("jo")})
	u.write(homeConfig, withPlugin(pki.FromEarlierCluster(api.URL()), "cat token"))
	fix := u.audit("fix", "--yes", "--exec-credentials", "--from", u.write("fresh", adminKubeconfig()))
	expect.Exit(t, fix, 1, `from "jo" to "kubernetes-admin"`, "nothing was changed")
}

func TestFixWarnsWhereTheOldIdentityCannotBeRead(t *testing.T) {
	u := newAuditor(t)
	u.write(homeConfig, withUser(pki.FromEarlierCluster(api.URL()), "token: hunter2"))
	expect.Lacks(t, expect.Exit(t, u.audit(), 1, "your own user").Output, "--from-host")
	expect.OK(t, u.audit("fix", "--dry-run", "--from", u.write("fresh", adminKubeconfig())),
		"warning: ", "does not say whose it is", `"kubernetes-admin" (system:masters)`)
}

// No request is signed for system:masters, so its members get kubeadm's own command.
func TestHintKeepsANamedAdministratorsIdentity(t *testing.T) {
	u := newAuditor(t)
	jo := person("jo o'hara", "system:masters", "shop")
	u.write(homeConfig, beforeRebuild(jo))
	hint := expect.JSON[auditReport](t, u.audit("-o", "json")).Findings[0].Hint
	expect.Lacks(t, hint, "--from-host", "admin.conf")

	// The real kubeadm runs the hint's command, with this test's CA in place of /etc/kubernetes/pki.
	u.write("pki/ca.crt", string(api.CA.CertPEM))
	u.write("pki/ca.key", string(api.CA.KeyPEM))
	u.write("kubeadm.yaml", fmt.Sprintf(kubeadmSettings, u.path("pki")))
	issue := regexp.MustCompile("`(kubeadm .*)`").FindStringSubmatch(hint)[1]
	expect.OK(t, u.sh(clusterBin+"/"+issue+" --config kubeadm.yaml"))
	fix := regexp.MustCompile(`kubectl kubeconfig-audit fix .*? FILE`).FindString(hint)
	expect.OK(t, u.sh(fix+" --yes --timeout=1m"), "is done")
	expect.Equal(t, u.findings(), "")
	expect.OK(t, u.kubectl("auth", "whoami"), jo.Name, "system:masters", "shop")
}

const kubeadmSettings = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {criSocket: "unix:///nonexistent"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.0
certificatesDir: %s
`
