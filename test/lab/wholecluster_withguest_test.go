//go:build lab

package lab_test

import (
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// guest has a kernel of its own, in qemu.
const guest = "node4"

// guestStorage makes two disks and an NFS export, each with data.
const guestStorage = `mkdir -p /srv/nfs
for name in nfs/file disk other; do [ -e /srv/$name ] || head -c 1048576 /dev/urandom >/srv/$name; done
losetup /dev/loop7 /srv/disk
echo '/srv/nfs 10.201.0.24(rw,no_root_squash,no_subtree_check,fsid=0)' >/etc/exports
printf '[nfsd]\ngrace-time=10\nlease-time=10\n' >/etc/nfs.conf
systemctl start nfs-server`

const guestData = "/srv/nfs/file /srv/disk /srv/other"

// guestVolumes has a pod that the kubelet never sees out, with a raw block volume and NFS.
var guestVolumes = "---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: raw}, spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], volumeMode: Block, " +
	"local: {path: /dev/loop7}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node4]}]}]}}}}\n" +
	"---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: raw}, spec: {volumeName: raw, volumeMode: Block, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}\n" +
	workload.Controller("DaemonSet", "disks", "", "nodeSelector: {kubernetes.io/hostname: node4}, "+
		"volumes: [{name: raw, persistentVolumeClaim: {claimName: raw}}, {name: nfs, nfs: {server: 10.201.0.24, path: /}}], containers: ["+
		workload.Idle("volumeDevices: [{name: raw, devicePath: /dev/raw}]", "volumeMounts: [{name: nfs, mountPath: /nfs}]")+"]")

func joinGuestWithVolumes(t *testing.T) {
	join(t, guest)
	expect.OK(t, lab.Apply(t.Context(), guestVolumes))
	admin(t, "rollout", "status", "--timeout", "5m", "daemonset/disks")
}

// keepalived has a virtual IP, and balances the API and a NodePort behind it.
const keepalived = `cat >/etc/keepalived/keepalived.conf <<END
vrrp_instance api {
  interface eth0
  virtual_router_id 1
  priority 255
  virtual_ipaddress {
    $1
  }
}
virtual_server $1 6443 {
  lb_kind NAT
  real_server 10.201.0.11 6443 {
  }
}
virtual_server $1 30080 {
  lb_kind NAT
  real_server 10.201.0.21 30080 {
  }
}
END
systemctl start keepalived`

// dummyLinks are those of nodelocaldns and of kube-router, with the rules and the service that go with them.
const dummyLinks = `ip link add nodelocaldns type dummy; ip address add 169.254.25.10 dev nodelocaldns
iptables -t raw -A PREROUTING -d 169.254.25.10 -p udp --dport 53 -j NOTRACK
iptables -A INPUT -d 169.254.25.10 -p tcp --dport 53 -m comment --comment 'NodeLocal DNS Cache: allow DNS traffic' -j ACCEPT
ip link add kube-dummy-if type dummy; ip address add 10.97.0.1 dev kube-dummy-if; ipvsadm -A -t 10.97.0.1:80
iptables -t nat -A POSTROUTING -m ipvs --vdir ORIGINAL --vmethod MASQ -m comment --comment '' -j SNAT --to-source 10.201.0.24
ip link add tun-0123456789a type ipip remote 10.201.0.21`

const guestNetwork = `ipvsadm --save --numeric | sort; ipset list -name; iptables-save | grep '^-A' || :; ip -o address | grep -c 10.201.0.100/
ip -o link | cut -d: -f2 | grep -v tunl0`

func TestGuestWithItsOwnKernel(t *testing.T) {
	onlyInFull(t, "it boots a machine in software emulation")
	takesTheClusterApart(t)
	expect.OK(t, lab.Do(t.Context(), "provision", guest))
	defer removeHosts(t, guest)
	expect.Equal(t, on(t, guest, "stat -f -c %T /sys/fs/cgroup"), "cgroup2fs")
	on(t, guest, guestStorage)
	sums := checksumsOn(t, guest, guestData)
	expectOnlyItsOwnIsLeft := func(t *testing.T) {
		expectCleanMachine(t, guest)
		expect.Equal(t, on(t, guest, "losetup --noheadings --output NAME; ls /var/lib/kubelet; grep /netns/ /proc/self/mountinfo || :"), "/dev/loop7")
		expect.Equal(t, checksumsOn(t, guest, guestData), sums)
	}

	_ = t.Run("node detaches the kubelet's loop device, and keeps keepalived's services", func(t *testing.T) {
		on(t, guest, keepalived, virtualIP)
		expect.Eventually(t, func() error {
			return lab.On(guest).Script(t.Context(), "ipvsadm -Ln | grep 10.201.0.21; ip address | grep "+virtualIP).Err()
		})
		before := on(t, guest, guestNetwork)
		joinGuestWithVolumes(t)
		authoriseKubeProxy(t, guest)
		apply(t, "{apiVersion: v1, kind: Service, metadata: {name: disks}, spec: {type: NodePort, selector: {app: disks}, ports: [{port: 80, nodePort: 30081}]}}")
		// A sync makes the chains first, then the services and the sets, and the chains' rules last.
		runKubeProxy(t, guest, "ipvs", "ipvsadm -Ln | grep -A1 10.201.0.24:30081 | grep 10.244.; iptables-save | grep -e '-A KUBE-IPVS-FILTER'")
		on(t, guest, dummyLinks)
		const volume = "/var/lib/kubelet/plugins/kubernetes.io/csi/driver/0/globalmount"
		foreign := on(t, guest, "mkdir -p $1; mount --bind /srv $1; losetup --find --show $1/other", volume)

		command := []string{"node", guest, "--yes", "--allow", "local-volume"}
		expect.OK(t, teardown(t, append(command, "--dry-run", "-o", "json")...), `"loop-device"`, "tcp 10.96.0.1:443", "tcp 10.201.0.24:30081")
		expect.Exit(t, teardown(t, command...), 1, volume+" will not unmount: it is held by the loop device "+foreign)
		on(t, guest, "losetup --detach $1", foreign)
		expect.Lacks(t, expect.OK(t, teardown(t, command...), "torn down and verified"), "note:")
		expect.Equal(t, on(t, guest, guestNetwork), before)
		expectOnlyItsOwnIsLeft(t)
		on(t, guest, "systemctl stop keepalived")
	}) && t.Run("host names the pod that dead NFS holds, and finishes once that is back", func(t *testing.T) {
		joinGuestWithVolumes(t)
		expect.OK(t, lab.Apply(t.Context(), workload.Pod("writer", guest, `terminationGracePeriodSeconds: 1, volumes: [{name: nfs, nfs: {server: 10.201.0.24, path: /}}], `+
			`containers: [{name: main, image: "lab.internal/busybox:1", volumeMounts: [{name: nfs, mountPath: /nfs}], `+
			`command: [sh, -c, "exec 3>/nfs/late; trap 'echo written >&3; exit' TERM; sleep 2147483647 & wait"]}]`)))
		admin(t, "wait", "--timeout", "5m", "--for", "condition=Ready", "pod/writer")
		const cutNFS = "INPUT -p tcp --dport 2049 -j DROP"
		on(t, guest, "iptables -I "+cutNFS)
		const stuck = "of the pod default/writer is stuck in the kernel"
		expect.Exit(t, teardown(t, "node", guest, "--yes", "--force", "--allow", "local-volume", "--timeout", "30s"), 1, stuck, "bring that storage back")

		on(t, guest, "systemctl stop kubelet")
		admin(t, "delete", "node", guest)
		result := expect.Exit(t, teardown(t, "host", guest, "--yes"), 1, "stopped at stop-containers", stuck, "bring that storage back")
		expect.Lacks(t, result.Output, "--timeout")
		on(t, guest, "iptables -D "+cutNFS)
		expect.OK(t, teardown(t, "host", guest, "--yes"), "torn down and verified")
		expect.Equal(t, on(t, guest, "cat /srv/nfs/late"), "written")
		expectOnlyItsOwnIsLeft(t)
	}) && t.Run("cluster reboots it", func(t *testing.T) {
		on(t, "cp1", emptyCluster)
		joinGuestWithVolumes(t)
		expect.OK(t, teardown(t, "cluster", "--confirm", clusterID(t), "--reboot"), guest+": rebooting", "Its machines are fit to install on")
		expectAllClean(t, append(machines, guest)...)
		expect.Equal(t, checksumsOn(t, guest, guestData), sums)
	})
}
