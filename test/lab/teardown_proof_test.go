//go:build lab

package lab_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// replaceFile gives a file on a host other content until the test ends, or until the file is gone.
func replaceFile(t *testing.T, host, file, content string) {
	on(t, host, `[ -e "/root/saved$1" ] || cp --parents "$1" /root/saved; printf '%s\n' "$2" >"$1"`, file, content)
	afterwards(t, host, "[ ! -e "+file+" ] || cat /root/saved"+file+" >"+file)
}

func withSavedFiles(t *testing.T, host string) {
	on(t, host, "mkdir /root/saved")
	afterwards(t, host, "rm -r /root/saved")
}

// expiredKubeletCertificate is signed by the cluster's CA, and has its key after it.
func expiredKubeletCertificate(t *testing.T, node string) string {
	ca, err := tls.X509KeyPair([]byte(on(t, "cp1", "cat /etc/kubernetes/pki/ca.crt")), []byte(on(t, "cp1", "cat /etc/kubernetes/pki/ca.key")))
	expect.NoError(t, err)
	public, private, err := ed25519.GenerateKey(nil)
	expect.NoError(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
		NotBefore: time.Now().AddDate(-1, 0, -1), NotAfter: time.Now().AddDate(0, 0, -1),
	}, ca.Leaf, public, ca.PrivateKey)
	expect.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	expect.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func TestClusterThatRefusesAnExpiredKubeletIsNotTakenForGone(t *testing.T) {
	withWorkers(t)
	withSavedFiles(t, "node1")
	replaceFile(t, "node1", "/var/lib/kubelet/pki/kubelet-client-current.pem", expiredKubeletCertificate(t, "node1"))
	withoutContext := workstation().With("KUBECONFIG=absent")

	expect.Exit(t, teardown(t, "host", "node1", "--dry-run"), 3, "cluster-alive", "still lists it", "kubectl teardown node node1")
	expect.Exit(t, withoutContext.Run(t.Context(), "kubectl", "teardown", "host", "node1", "--dry-run"), 3,
		"cluster-alive", "answers, but cannot be asked", "--kubeconfig")

	t.Log("a context that is not the current one will do, and so will a cluster that only the workstation reaches")
	onWorkstation(t, `cp .kube/config two.conf; export KUBECONFIG=two.conf
		kubectl config set-cluster other --server https://127.0.0.1:1; kubectl config set-context other --cluster other
		kubectl config use-context other`)
	withSecond := workstation().With("KUBECONFIG=two.conf")
	on(t, "node1", "iptables -I OUTPUT -p tcp --dport 6443 -j REJECT")
	result := withSecond.Run(t.Context(), "kubectl", "teardown", "host", "node1", "--dry-run")
	on(t, "node1", "iptables -D OUTPUT -p tcp --dport 6443 -j REJECT")
	expect.Exit(t, result, 3, "cluster-alive", "still lists it")

	admin(t, "delete", "node", "node1")
	expect.OK(t, teardown(t, "host", "node1", "--dry-run"), "which no longer lists it")
	expect.OK(t, teardown(t, "host", "node1", "--yes"))
}

func TestKubeletsKubeconfigIsReadAsTheKubeletReadsIt(t *testing.T) {
	withWorkers(t)
	withSavedFiles(t, "node2")
	const kubeconfig = "/etc/kubernetes/kubelet.conf"
	on(t, "node2", "echo $1 >/run/cloned; mount --bind /run/cloned /etc/machine-id", on(t, "node1", "cat /etc/machine-id"))
	afterwards(t, "node2", "umount /etc/machine-id; rm -r '/etc/kubernetes/my pki'")
	on(t, "node2", `cd /etc/kubernetes; mkdir 'my pki'; cp pki/ca.crt /var/lib/kubelet/pki/kubelet-client-current.pem 'my pki'`)
	naming := func(ca, certificate string) string {
		return "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], " +
			"clusters: [{name: c, cluster: {server: 'https://api.lab.internal:6443', certificate-authority: " + ca + "}}], " +
			"users: [{name: u, user: {client-certificate: " + certificate + "}}]}"
	}
	const certificate = "'my pki/kubelet-client-current.pem'"
	onNode2 := []string{"node", "node1", "--yes", "--ssh-host", "node2"}

	replaceFile(t, "node2", kubeconfig, naming("'/etc/kubernetes/my pki/ca.crt'", certificate))
	expect.Error(t, teardown(t, onNode2...), 3, "its kubelet's certificate is another node's", "--ssh-host")

	for content, cause := range map[string]string{
		"clusters: [":                         kubeconfig,
		naming("/etc/hostname", certificate):  "/etc/hostname",
		naming("pki/ca.crt", "/etc/hostname"): "/etc/hostname",
	} {
		replaceFile(t, "node2", kubeconfig, content)
		expect.Error(t, teardown(t, onNode2...), 3, "credential-unreadable: node2 cannot be proved: "+cause, "remove it")
		expect.Error(t, teardown(t, "host", "node2", "--yes"), 3, "credential-unreadable", "remove it")
	}
}

func TestFullOrReadOnlyDiskBlocksAndAFullOneHasAWayThrough(t *testing.T) {
	afterwards(t, "node1", "umount /var/lib/belay; rm -r /var/lib/belay /var/lib/cni/networks/lab/data /run/belay*")
	withWorkers(t)
	apply(t, "{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: LoadBalancer, ports: [{port: 80}]}}")
	on(t, "node1", "mkdir -p /var/lib/belay; mount -t tmpfs -o size=256k,ro disk /var/lib/belay")
	expect.Error(t, teardown(t, "node", "node1", "--yes"), 3, "disk-read-only: /var/lib/belay on node1 is read-only", "remount")

	on(t, "node1", "mount -o remount,rw /var/lib/belay; head -c 256k /dev/zero >/var/lib/belay/ballast")
	before := fingerprint(t, "node1")
	expect.Exit(t, teardown(t, "node", "node1", "--dry-run"), 3, "disk-full: /var/lib/belay on node1 has no room", "--allow disk-full")
	expect.Error(t, teardown(t, "cluster", "--confirm", clusterID(t)), 3, "disk-full: /var/lib/belay on node1", "--allow disk-full")
	expect.OK(t, teardown(t, "cluster", "--dry-run", "--allow", "disk-full"), "accept  disk-full")
	admin(t, "get", "service", "front")
	expect.Equal(t, fingerprint(t, "node1"), before)

	t.Log("the record still protects data from the rerun, when the pod that showed it has gone")
	on(t, "node1", "mkdir -p /var/lib/cni/networks/lab/data; echo precious >/var/lib/cni/networks/lab/data/file")
	expect.OK(t, lab.Apply(t.Context(), podWithHostPath("user", "/var/lib/cni/networks/lab/data")))
	throughIt := []string{"node", "node1", "--yes", "--force", "--allow", "disk-full"}
	killAt(t, "node1: stopping containers", throughIt...)
	expect.OK(t, teardown(t, throughIt...), "torn down and verified", "lab/data (volume data)", "only until it reboots")
	expect.Equal(t, on(t, "node1", "cat /var/lib/cni/networks/lab/data/file"), "precious")
}

// Here the runtime and the kubelet have no room either, so no pod is ever reported to have stopped.
func TestNodeWhoseWholeDiskIsFullIsTornDown(t *testing.T) {
	withWorkers(t)
	removeHosts(t, "node3")
	t.Cleanup(func() { removeHosts(t, "node3") })
	expect.OK(t, lab.Do(t.Context(), "provision", "node3"))
	on(t, "node3", `systemctl stop containerd kubelet; mkdir /mnt/disk; mount -t tmpfs -o size=64m disk /mnt/disk
		cp -a /var/lib/containerd /mnt/disk; mount --bind /mnt/disk /var/lib; systemctl start containerd`)
	join(t, "node3")
	expect.OK(t, lab.Apply(t.Context(), workload.Pod("last", "node3", "containers: ["+workload.Idle()+"]")))
	admin(t, "wait", "--timeout", "3m", "--for", "condition=Ready", "pod/last")
	on(t, "node3", "cat /dev/zero >/var/lib/ballast 2>/dev/null || :")

	expect.Error(t, teardown(t, "node", "node3", "--force", "--yes"), 3, "disk-full: /var/lib/belay on node3", "--allow disk-full")
	expect.OK(t, teardown(t, "node", "node3", "--force", "--yes", "--allow", "disk-full", "--timeout", "3m"), "evicted  1 pod")
	expectClean(t, "node3")
}
