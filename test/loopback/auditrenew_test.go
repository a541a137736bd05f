//go:build loopback

package loopback

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/controlplane"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

const waitingKeys = ".local/state/belay/renewals"

var startSigner = sync.OnceValue(func() error { return api.StartSigner(context.Background(), api.CA) })

// withControlPlane gives the user the ssh_config alias cp1.
func (u *user) withControlPlane(machine controlplane.Machine) {
	expect.NoError(u.t, machine.Start(u.t.Context()))
	u.write(".ssh/known_hosts", u.read(".ssh/known_hosts")+machine.KnownHostsLine())
	u.sshConfig("Host cp1", "  HostName 127.0.0.1", "  Port "+machine.Port)
}

// asAdministrator runs a command line of kubectl with the cluster's admin kubeconfig.
func (u *user) asAdministrator(command string) {
	expect.OK(u.t, u.with("KUBECONFIG="+u.write("admin.conf", adminKubeconfig())).sh(command))
}

func (u *user) awaitRight(verb string) {
	expect.Eventually(u.t, func() error { return u.kubectl("auth", "can-i", verb, "certificatesigningrequests").Err() })
}

func (u *user) certificateIn(file, user string) *x509.Certificate {
	config, err := clientcmd.LoadFromFile(u.path(file))
	expect.NoError(u.t, err)
	block, _ := pem.Decode(config.AuthInfos[user].ClientCertificateData)
	certificate, err := x509.ParseCertificate(block.Bytes)
	expect.NoError(u.t, err)
	return certificate
}

// requestsFor lists the cluster's requests that have this name in their subject.
func requestsFor(t *testing.T, name string) []certificatesv1.CertificateSigningRequest {
	all, err := api.Client.CertificatesV1().CertificateSigningRequests().List(t.Context(), metav1.ListOptions{})
	expect.NoError(t, err)
	var found []certificatesv1.CertificateSigningRequest
	for _, each := range all.Items {
		block, rest := pem.Decode(each.Spec.Request)
		expect.Equal(t, string(rest), "")
		request, err := x509.ParseCertificateRequest(block.Bytes)
		expect.NoError(t, err)
		if request.Subject.CommonName == name {
			found = append(found, each)
		}
	}
	return found
}

func TestUserWhoMayNotApproveWaitsAndThenCollects(t *testing.T) {
	u := newAuditor(t)
	expect.NoError(t, startSigner())
	const name = "jo o'hara"
	old := api.CA.Issue(withDaysLeft(person(name, "viewers", "shop"), 3))
	file := "# kept\n" + pki.Kubeconfig(api.URL(), api.CA, old)
	u.write(homeConfig, file)
	expect.OK(t, u.audit(), "hint: kubectl kubeconfig-audit renew --context="+currentContext+"\n")

	refusal := expect.Exit(t, u.audit("renew", "--yes"), 1, "may not create", "--from-host")
	u.asAdministrator(regexp.MustCompile(`(kubectl create .*)\)`).FindStringSubmatch(refusal.Stderr)[1])
	u.awaitRight("create")

	expect.OK(t, u.audit("renew", "--dry-run"), `the name "jo o'hara" and the groups ["shop" "viewers"]`, "+    client-key-data: ***")
	expect.Exit(t, u.audit("renew"), 2, "no terminal")
	expect.Equal(t, len(requestsFor(t, name)), 0)
	expect.Exit(t, u.sh("ls "+waitingKeys), 2)

	ask := func() string {
		waits := expect.Exit(t, u.audit("renew", "--yes"), 1, "waits for approval")
		return regexp.MustCompile(`kubectl certificate approve (\S+)`).FindStringSubmatch(waits.Stdout)[1]
	}
	denied := ask()
	expect.Equal(t, ask(), denied)
	expect.Equal(t, expect.OK(t, u.sh("find "+waitingKeys+" -type f -perm 600 | wc -l")), "1")
	u.asAdministrator("kubectl certificate deny " + denied)
	expect.Exit(t, u.audit("renew", "--yes"), 1, "marked Denied", "nothing was changed")

	// The cluster removes a request that waits too long, and the same key is then sent again.
	request := ask()
	u.asAdministrator("kubectl delete csr " + request + " " + denied)
	expect.Equal(t, ask(), request)
	expect.Equal(t, requestsFor(t, name)[0].Spec.Username, name)
	expect.Equal(t, u.read(homeConfig), file)
	u.asAdministrator("kubectl certificate approve " + request)

	expect.OK(t, u.audit("renew", "--yes"), "collect the request "+request, "is done")
	expect.Equal(t, u.findings(), "")
	expect.OK(t, u.kubectl("auth", "whoami"), name, "viewers", "shop")
	expect.Contains(t, u.read(homeConfig), "# kept\n")
	expect.Lacks(t, u.read(homeConfig), encoded(old.KeyPEM))
	expect.Equal(t, expect.OK(t, u.sh("ls "+waitingKeys)), "")
	expect.OK(t, u.audit("undo", "--yes"))
	expect.Equal(t, u.read(homeConfig), file)
}

func TestUserWhoMayApproveIsRenewedInOneRun(t *testing.T) {
	u := newAuditor(t)
	expect.NoError(t, startSigner())
	_, err := api.Client.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "renewers-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: "Group", Name: "renewers"}},
	}, metav1.CreateOptions{})
	expect.NoError(t, err)
	old := api.CA.Issue(person("ana", "renewers"))
	u.write(".kube/ana.crt", string(old.CertPEM))
	u.write(".kube/ana.key", string(old.KeyPEM))
	e := entries{users: "- name: ana\n  user:\n    client-certificate: ana.crt\n    client-key: ana.key\n"}
	e.cluster("prod", api.Address, api.CA)
	e.cluster("other", closedPort, api.CA)
	e.context("prod", "prod", "ana")
	e.context("prod-shop", "prod", "ana")
	u.write(homeConfig, e.file("prod"))
	u.awaitRight("delete")

	expect.OK(t, u.audit("renew", "--yes", "--valid-for=2d"), "is done")
	renewed := u.certificateIn(homeConfig, "ana")
	expect.Equal(t, renewed.NotAfter.Sub(renewed.NotBefore).Round(time.Hour), 48*time.Hour)
	expect.Equal(t, renewed.Subject.String(), old.Certificate.Subject.String())
	expect.Lacks(t, u.read(homeConfig), "ana.key")
	expect.Equal(t, u.kubectlWorks("--context=prod-shop"), true)

	// For another cluster, the old certificate may be the right one.
	e.context("other", "other", "ana")
	u.write(homeConfig, e.file("prod"))
	expect.OK(t, u.audit("renew", "--yes"), `copy its user to "ana-prod"`)
	expect.Contains(t, u.read(homeConfig), e.users)
}

func TestRenewFromHostMendsAFolderWithEachStillThemselves(t *testing.T) {
	u := newUser(t)
	expect.NoError(t, startSigner())
	u.withControlPlane(controlplane.Machine{AdminKubeconfig: adminKubeconfig()})
	otherCA := pki.NewCA("other")
	elsewhere, sawCredential := impostor(t, otherCA.Issue(pki.Request{Hosts: loopbackHosts}))
	lostKey := strings.Replace(pki.Kubeconfig(api.URL(), api.CA, pki.Pair{
		CertPEM: api.CA.Issue(person("lena")).CertPEM, KeyPEM: otherCA.KeyPEM,
	}), "kind:", "# lena\nkind:", 1)
	mended := map[string]string{
		"mira": beforeRebuild(person("mira", "viewers")),
		"noor": afterRebuild(withDaysLeft(person("noor", "shop", "ops"), -1)),
		"lena": lostKey,
	}
	left := map[string]string{
		"healthy": afterRebuild(person("omar")),
		"admin":   pki.FromEarlierCluster(api.URL()),
		"forged":  beforeRebuild(person("pia", "viewers", "system:masters")),
		"node":    beforeRebuild(person("system:node:cp1", "system:nodes")),
		"foreign": pki.Kubeconfig(elsewhere, pki.NewCA("other"), otherCA.Issue(withDaysLeft(person("quin"), -1))),
	}
	for _, files := range []map[string]string{mended, left} {
		for name, content := range files {
			u.write("team/"+name, content)
		}
	}
	expect.Exit(t, u.audit("team/mira"), 1, "hint: kubectl kubeconfig-audit renew team/mira --context="+currentContext+" --from-host")
	expect.Exit(t, u.audit("renew", "team/noor", "--yes"), 1, "cannot ask for itself", "--from-host")

	renew := []string{"renew", "team", "--from-host", "cp1", "--via", "bastion", "--yes"}
	result := expect.Exit(t, u.audit(renew...), 1, "take the CA "+api.CA.Pin()[:15], "join the node again",
		"kubeadm certs renew admin.conf", "ClusterRoleBinding", "fails at this address, with ca-mismatch")
	expect.Equal(t, strings.Count(result.Stdout, "not renewed"), 4)
	for name := range mended {
		expect.Equal(t, u.with("KUBECONFIG=team/"+name).whoami(), name)
		expect.Equal(t, requestsFor(t, name)[0].Spec.Username, "kubernetes-admin")
	}
	expect.Equal(t, u.certificateIn("team/noor", "kubernetes-admin").Subject.Organization, []string{"ops", "shop"})
	for name, content := range left {
		expect.Equal(t, u.read("team/"+name), content)
	}
	expect.Equal(t, len(requestsFor(t, "pia"))+len(requestsFor(t, "system:node:cp1"))+len(requestsFor(t, "quin")), 0)
	expect.Equal(t, sawCredential.Load(), false)
	// Only the test's own copy and nothing of the plugin's has the administrator's key.
	expect.Equal(t, expect.OK(t, u.sh(`grep -rlF "$1" .`, encoded(api.Admin.KeyPEM))), "./"+homeConfig)

	expect.Lacks(t, expect.Exit(t, u.audit(renew...), 1).Output, "is done")
	expect.OK(t, u.audit("undo", "team", "--yes"))
	for name, content := range mended {
		expect.Equal(t, u.read("team/"+name), content)
	}
}

func TestRenewShowsTheSubjectBeforeItAsksTheCluster(t *testing.T) {
	u := newUser(t)
	u.withControlPlane(controlplane.Machine{AdminKubeconfig: adminKubeconfig()})
	const name = "sam\x1b[2K"
	u.write(homeConfig, beforeRebuild(person(name, "kubeadm:cluster-admins")))
	terminal := u.OnTerminal(t.Context(), "kubectl", "kubeconfig-audit", "renew", "--from-host", "cp1", "--timeout=1m")
	expect.Output(t, terminal.Output, `(?s)"sam\\x1b\[2K".*kubeadm:cluster-admins.*great power.*\[y/N\]`)
	terminal.Type("n\n")
	expect.Exit(t, terminal.Wait(), 1, "Nothing was changed")
	expect.Equal(t, len(requestsFor(t, name)), 0)

	u.write(homeConfig, tokenKubeconfig(api.URL(), api.CA))
	expect.Exit(t, u.audit("renew", "--yes"), 1, "no client certificate")
}

func TestRenewRefusesADisguisedSubjectAndAServerWithoutTLS(t *testing.T) {
	u := newAuditor(t)
	plain := httptest.NewServer(asAdmin(toAPI()))
	defer plain.Close()
	for says, file := range map[string]string{
		"is in system:masters": afterRebuild(person("tam", " system:masters")),
		"is a node":            afterRebuild(person(" system:node:cp1", "system:nodes ")),
		"plain HTTP":           pki.Kubeconfig(plain.URL, api.CA, api.CA.Issue(person("tam"))),
	} {
		u.write(homeConfig, file)
		expect.Exit(t, u.audit("renew", "--yes"), 1, says)
	}
	expect.Equal(t, len(requestsFor(t, "tam")), 0)

	// kubeadm would read this one group as two.
	u.write(homeConfig, beforeRebuild(person("system:node:cp1", "viewers,system:masters")))
	expect.Lacks(t, expect.Exit(t, u.audit(), 1, "get a new kubeconfig for").Output, "--org")
}

func TestRenewSendsAnAdminTokenOnlyToAnAPIServer(t *testing.T) {
	u := newUser(t)
	u.withControlPlane(controlplane.Machine{AdminKubeconfig: tokenKubeconfig(api.URL(), api.CA)})
	old := pki.NewCA("kubernetes")
	jo := old.Issue(person("jo"))
	renew := []string{"renew", "--from-host", "cp1", "--dry-run"}

	kubelet, sawCredential := impostor(t, api.CA.Issue(pki.Request{Hosts: loopbackHosts}))
	u.write(homeConfig, pki.Kubeconfig(kubelet, old, jo))
	result := u.audit(renew...)
	expect.Equal(t, sawCredential.Load(), false)
	expect.Exit(t, result, 1, "name-mismatch", "get a new kubeconfig")

	server := serveTLS(t, api.CA.Issue(pki.Request{Hosts: []string{"127.0.0.1", "kubernetes"}}), toAPI())
	u.write(homeConfig, pki.Kubeconfig(server, old, jo))
	expect.OK(t, u.audit(renew...), "the control plane's administrator asks")
}

func TestRenewLetsNoFileChooseTheNameThatTheSystemsRootsVerify(t *testing.T) {
	u := newUser(t)
	public := pki.NewCA("public")
	server, sawCredential := impostor(t, public.Issue(pki.Request{Hosts: []string{"other.example"}}))
	u.withControlPlane(controlplane.Machine{AdminKubeconfig: withCA(tokenKubeconfig(server, public), "")})
	old := pki.NewCA("kubernetes")
	file := pki.Kubeconfig(server, old, old.Issue(person("jo")))
	u.write(homeConfig, strings.Replace(file, "    server:", "    tls-server-name: other.example\n    server:", 1))
	result := u.with("SSL_CERT_FILE="+u.write("roots", string(public.CertPEM))).audit("renew", "--from-host", "cp1")
	expect.Equal(t, sawCredential.Load(), false)
	expect.Exit(t, result, 1, "name-mismatch")
}

func TestRenewWritesNothingWithoutASignerThatTheServerTrusts(t *testing.T) {
	if os.Getenv("BELAY_TEST_FULL") == "" {
		t.Skip("it starts a second API server and waits a deadline out, so it is for make test-full")
	}
	u := newUser(t)
	server, err := apiserver.Start(t.Context(), clusterBin, t.TempDir(), apiserver.Options{})
	expect.NoError(t, err)
	defer server.Stop()
	u.withControlPlane(controlplane.Machine{AdminKubeconfig: pki.Kubeconfig(server.URL(), server.CA, server.Admin)})
	file := pki.Kubeconfig(server.URL(), server.CA, server.CA.Issue(person("jo")))
	u.write(homeConfig, file)
	renew := []string{"renew", "--from-host", "cp1", "--yes"}
	unsigned := u.kubectl(append([]string{"kubeconfig-audit", "--timeout=" + roomyTimeout}, renew...)...)
	expect.Exit(t, unsigned, 1, "nothing signed it", "kube-controller-manager")

	expect.NoError(t, server.StartSigner(t.Context(), pki.NewCA("another")))
	expect.Exit(t, u.audit(renew...), 1, "collect the request", `its signer, "another"`, "client-cert-rejected")
	expect.Equal(t, u.read(homeConfig), file)
}
