//go:build loopback

package loopback

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/apiserver"
	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
)

// These clusters have no machines, so a teardown goes as far as finding that the API still answers.
const stillAnswers = "the cluster still answers, from a machine that was left out, so its credentials stay"

func (u *user) startServer(options apiserver.Options) *apiserver.Server {
	server, err := apiserver.Start(u.t.Context(), clusterBin, u.t.TempDir(), options)
	expect.NoError(u.t, err)
	u.t.Cleanup(server.Stop)
	return server
}

// ownCluster makes a new one the user's, and gives its ID.
func (u *user) ownCluster() (*apiserver.Server, string) {
	server := u.startServer(apiserver.Options{})
	u.write(".kube/config", pki.Kubeconfig(server.URL(), server.CA, server.Admin))
	return server, expect.OK(u.t, u.kubectl("get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}"))[:8]
}

func TestLoadBalancersAreReleasedFirstAndNoFinalizerIsStripped(t *testing.T) {
	u := newUser(t)
	_, id := u.ownCluster()
	service := func(name, kind, finalizers string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: " + name + ", finalizers: [" + finalizers + "]}, spec: {type: " + kind + ", ports: [{port: 80}]}}"
	}
	u.create(service("free", "LoadBalancer", ""), service("held", "LoadBalancer", "example.com/cloud"), service("inner", "ClusterIP", ""),
		service("was", "ClusterIP", "service.kubernetes.io/load-balancer-cleanup"),
		"{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], nfs: {server: nas, path: /data}}}")
	const services = "kubectl get services -o jsonpath='{range .items[*]}{.metadata.name}{.metadata.finalizers} {end}'"
	before := expect.OK(t, u.sh(services))
	expect.Error(t, u.kubectl("teardown", "cluster", "--confirm", "0123abcd"), 2, "0123abcd is not the ID of the cluster", "--dry-run")
	expect.OK(t, u.kubectl("teardown", "cluster", "--dry-run"), "Service default/free", "Service default/was", "PersistentVolume pv (nas:/data)", "--confirm "+id)
	expect.Equal(t, expect.OK(t, u.sh(services)), before)

	expect.Exit(t, u.kubectl("teardown", "cluster", "--confirm", id, "--timeout", "10s"), 1,
		"stopped at release-load-balancers: timed out after 10s, and the Service default/held still has the finalizer example.com/cloud")
	expect.Equal(t, expect.OK(t, u.sh(services)), `held["example.com/cloud"] inner kubernetes was["service.kubernetes.io/load-balancer-cleanup"]`)

	process := u.Start(t.Context(), "kubectl", "teardown", "cluster", "--confirm", id)
	for _, name := range []string{"held", "was"} {
		expect.Output(t, process.Output, "waiting for the finalizer .* of the Service default/"+name)
		expect.OK(t, u.kubectl("patch", "service", name, "-p", `{"metadata":{"finalizers":null}}`))
	}
	expect.Exit(t, process.Wait(), 1, "released  the LoadBalancer Service default/held", stillAnswers)
	expect.Equal(t, expect.OK(t, u.sh("kubectl get services,pv -o name")), "service/inner\nservice/kubernetes\npersistentvolume/pv")
}

// named gives a kubeconfig whose context, cluster and user all have the name.
func named(name, kubeconfig string) string {
	return strings.NewReplacer(currentContext, name, "kubernetes-admin", name, ": kubernetes\n", ": "+name+"\n").Replace(kubeconfig)
}

func TestOnlyThisClustersCredentialsAreRetiredAndUndoBringsThemBack(t *testing.T) {
	u := newUser(t)
	server, id := u.ownCluster()
	twin := u.startServer(apiserver.Options{CA: server.CA})
	ours, files := u.read(".kube/config"), []string{u.path(".kube/config")}
	for _, other := range [][2]string{
		{"by-bastion", named("by-bastion", ours)},
		{"shadowed", ours},
		{"namesake", adminKubeconfig()},
		{"twin", named("twin", pki.Kubeconfig(twin.URL(), twin.CA, twin.Admin))},
		{"silent", named("silent", pki.Kubeconfig("https://"+closedPort, server.CA, server.Admin))},
		{"earlier", named("earlier", pki.FromEarlierCluster(server.URL()))},
		{"renewed", named("renewed", pki.Kubeconfig(server.URL(), server.CA, server.CA.Issue(pki.Request{Name: "dev"})))},
	} {
		files = append(files, u.write(other[0], other[1]))
	}
	u.write("install/auth/kubeconfig", ours)
	u.write("install/auth/kubeadmin-password", "password")
	u.write("others/auth/kubeconfig", u.read("twin"))
	u = u.with("KUBECONFIG=" + strings.Join(files, ":"))
	expect.OK(t, u.kubectl("bastion", "set", "bastion", "--context", "by-bastion"))
	const contexts = "kubectl config get-contexts -o name | tr '\n' ' '"
	before, command := expect.OK(t, u.sh(contexts)), []string{"teardown", "cluster", "--confirm", id, "--install-dir", "install"}

	expect.OK(t, u.kubectl("teardown", "cluster", "--dry-run", "--install-dir", "others"), `the context "by-bastion" in ~/by-bastion`, "in ~/shadowed",
		"others/auth (not all of its kubeconfig is this cluster's)", `"twin" in ~/twin (it has this CA, but leads to another cluster)`,
		`"silent" in ~/silent (it has this CA, but cannot be asked`, `"earlier" in ~/earlier (it has this server, but another CA)`)
	expect.Exit(t, u.kubectl(command...), 1, stillAnswers)
	expect.Equal(t, expect.OK(t, u.sh(contexts)), before)

	server.Stop()
	u.write("renewed", named("renewed", pki.Kubeconfig(server.URL(), server.CA, server.CA.Issue(pki.Request{Name: "of-the-next-cluster"}))))
	expect.Error(t, u.kubectl("teardown", "cluster", "--confirm", "0123abcd"), 3, "cannot be used", "kubectl teardown host DEST")
	expect.Error(t, u.kubectl(append(command, "--context", "silent")...), 3, "cannot be used", "")
	expect.Error(t, u.kubectl(append(command, "--backup", "late")...), 3, "backup-impossible: the teardown has gone too far", "without --backup")
	expect.OK(t, u.kubectl(command...), "The cluster "+id+" is torn down", "install/auth", "~/namesake (it is another cluster's, and comes into force", "kubectl kubeconfig-audit undo")
	expect.Equal(t, expect.OK(t, u.sh(contexts+"; ls install")), "earlier "+currentContext+" renewed silent twin")
	expect.Equal(t, u.read("namesake"), adminKubeconfig())
	expect.Lacks(t, u.read(".kube/config")+u.read("by-bastion")+u.read("shadowed"), "-data:")
	expect.Error(t, u.kubectl(command...), 2, id+" is not the ID of the cluster at "+api.Address, "--dry-run")
	expect.OK(t, u.kubectl(append(command, "--kubeconfig", ".kube/config")...), "The cluster "+id+" was torn down on")

	expect.OK(t, u.kubectl("kubeconfig-audit", "undo", "--yes"))
	expect.Equal(t, expect.OK(t, u.sh(contexts)), before)
	expect.Equal(t, u.read(".kube/config")+u.read("install/auth/kubeadmin-password"), ours+"password")
}

func TestControlPlaneWhoseEtcdCannotBeAskedStays(t *testing.T) {
	u := newUser(t)
	u.ownCluster()
	const role = "node-role.kubernetes.io/control-plane: ''"
	u.create(node("cp1", role, "", ""), node("cp2", role, "", ""), node("k3s", role, "", "nodeInfo: {kubeletVersion: v1.34.1+k3s1},"))
	expect.Error(t, u.teardown("k3s"), 3, "unsupported-host: k3s is a control plane that runs k3s", "(1) kubectl teardown drain k3s")
	expect.Error(t, u.teardown("cp2"), 3, "unsupported-host: cp2 is a control plane without kubeadm's static pods", "without --skip-host")
	expect.OK(t, u.kubectl("create", "configmap", "kubeadm-config", "-n", "kube-system", "--from-literal", "ClusterConfiguration=etcd: {local: {dataDir: /d}}"))
	expect.Error(t, u.teardown("cp2"), 3, "etcd-quorum: etcd cannot be asked about its members", "")
	expect.OK(t, u.kubectl("get", "nodes", "cp2", "k3s"))
}

func TestContextThatOnlyShadowingLeadsToTheClusterIsKept(t *testing.T) {
	u := newUser(t)
	u.ownCluster()
	u = u.with("KUBECONFIG=" + u.path(".kube/config") + ":" + u.write("second", strings.ReplaceAll(adminKubeconfig(), currentContext, "staging")))
	expect.OK(t, u.kubectl("teardown", "cluster", "--dry-run"), `retire  the context "`+currentContext, `keep    the context "staging" in ~/second (it leads here only because`)
}

func TestClusterThatMayNotBeReadIsRefused(t *testing.T) {
	u := newUser(t)
	expect.Error(t, u.kubectl("teardown", "cluster", "--confirm", "0123abcd", "--backup", "b", "--ssh-host", closedPort, "--as", "stranger"), 3,
		"forbidden: you may not get the namespace kube-system", "admin")
}

func TestStateFolderThatCannotBeWrittenBlocksBeforeAnyChange(t *testing.T) {
	u := newUser(t)
	_, id := u.ownCluster()
	u.create(node("worker", "", "", ""),
		"{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: LoadBalancer, ports: [{port: 80}]}}")
	belowAFile := u.with("XDG_STATE_HOME=" + u.write("file", ""))
	expect.Error(t, belowAFile.teardown("worker"), 3, "state-unwritable: this workstation cannot record the teardown: "+u.path("file/belay/teardowns"), "XDG_STATE_HOME")
	expect.OK(t, u.kubectl("delete", "node", "worker"))
	expect.Exit(t, belowAFile.kubectl("teardown", "cluster", "--dry-run"), 3, u.path("file/belay/clusters")+" cannot be written: not a directory")
	// No file may grow, as on a disk that is full.
	expect.Error(t, u.sh("ulimit -f 0; kubectl teardown cluster --confirm "+id), 3, "belay/clusters cannot be written: file too large", "make room")
	expect.OK(t, u.kubectl("get", "service", "front"))
}
