//go:build lab

package lab_test

import (
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// volumes makes $csi, and data in /srv/v/NAME for each of $names.
const volumes = `csi=/var/lib/kubelet/plugins/kubernetes.io/csi/driver; mkdir -p $csi
for name in $names; do mkdir -p /srv/v/$name/child; head -c 4096 /dev/urandom >/srv/v/$name/file; done
`

// mountEveryShape gives the checksums of everyShapesData. Two of the mounts have a server that has stopped.
func mountEveryShape(t *testing.T, host string) string {
	afterwards(t, host, `pkill -CONT bindfs || :; umount /srv/v/recursive/child /srv/from-inside; rm -r /srv/v /srv/from-inside /var/lib/kubelet/plugins/own /var/lib/belay`)
	on(t, host, `names="global lower upper outer inner recursive odd fuse"`+"\n"+volumes+`
		bind() { mkdir -p "$2"; mount --bind "$1" "$2"; }
		bind /srv/v/global $csi/a/globalmount
		bind /srv/v/lower $csi/stacked; bind /srv/v/upper $csi/stacked
		bind /srv/v/outer $csi/nested; bind /srv/v/inner $csi/nested/child
		bind /srv/v/inner $csi/covered/deep; bind /srv/v/global $csi/covered
		mount -t tmpfs disk /srv/v/recursive/child; echo own >/srv/v/recursive/child/file
		mkdir $csi/recursive; mount --rbind /srv/v/recursive $csi/recursive
		bind /srv/v/odd "$csi/$1"
		touch $csi/single; mount --bind /srv/v/odd/file $csi/single
		touch /srv/v/deleted $csi/deleted; mount --bind /srv/v/deleted $csi/deleted; rm /srv/v/deleted
		bind /srv/v/odd /var/lib/kubelet/plugins_registry/misplaced
		mkdir -p /var/lib/kubelet/plugins/own/data; echo inside >/var/lib/kubelet/plugins/own/data/file; bind /var/lib/kubelet/plugins/own/data /srv/from-inside
		block=/var/lib/kubelet/plugins/kubernetes.io~local-volume/volumeDevices/pv; mkdir -p $block; touch $block/pod; mount --bind /dev/null $block/pod
		mkdir $csi/hung $csi/hung-parent
		for point in hung hung-parent; do bindfs -o attr_timeout=0,entry_timeout=0 /srv/v/fuse $csi/$point; done
		mount --bind /srv/v/inner $csi/hung-parent/child`,
		"-a b\tc\nd\\040'\"$(touch ran)`é*\xff")
	// The stacked mount has spread to its lower one's source, which it hides for now.
	return on(t, host, `unshare --mount sh -c 'umount /srv/v/lower; find `+everyShapesData+` -type f -exec sha256sum {} + | sort'; pkill -STOP bindfs`)
}

const everyShapesData = "/srv/v/*/file /srv/v/recursive/child/file /var/lib/kubelet/plugins/own"

func TestMountsOfEveryShapeGoAndTheirDataStaysWithUutilsAndWithGNU(t *testing.T) {
	withWorkers(t)
	const programs = "sudo --version 2>&1; sudo timeout --version; sudo ctr --version"
	expect.OK(t, workstation().Run(t.Context(), "ssh", "node1", programs), "sudo-rs", "timeout 0.", "containerd/v2")
	expect.OK(t, workstation().Run(t.Context(), "ssh", "node2", programs), "Sudo version", "GNU coreutils")
	sums := map[string]string{"node1": mountEveryShape(t, "node1"), "node2": mountEveryShape(t, "node2")}

	expect.OK(t, teardown(t, "node", "node1", "node2", "--parallel", "2", "--yes"), "/var/lib/kubelet/plugins/own/data (volume data)")
	for host, before := range sums {
		expectClean(t, host)
		expect.Equal(t, checksumsOn(t, host, everyShapesData), before)
		expect.Equal(t, on(t, host, "ls /var/lib/kubelet/plugins"), "own")
		// The recursive bind's source still has its own mount.
		on(t, host, "mountpoint /srv/v/recursive/child; [ ! -e /ran ]; umount -q /srv/v/outer/child /srv/v/fuse/child || :")
	}
}

func TestDeletionCannotReachIntoAMountThatAppearsAtTheLastMoment(t *testing.T) {
	withWorkers(t)
	// This stands in for a race: it mounts after the table was read, just as the deletion starts.
	const point = "/var/lib/kubelet/plugins/driver/late"
	on(t, "node1", `mkdir -p /srv/late $1; echo precious >/srv/late/file
		printf '#!/bin/sh\ncase "$*" in *kubelet/plugins*) mount --bind /srv/late %s; esac\nexec /usr/bin/unshare "$@"\n' $1 >/usr/local/bin/unshare
		chmod +x /usr/local/bin/unshare`, point)
	afterwards(t, "node1", "rm -rf /usr/local/bin/unshare /srv/late")
	expect.Exit(t, teardown(t, "node", "node1", "--yes"), 1, "stopped at delete-state", "driver/late", "busy")
	expect.Equal(t, on(t, "node1", "rm /usr/local/bin/unshare; cat $1/file", point), "precious")
	expect.OK(t, teardown(t, "node", "node1", "--yes"))
	expect.Equal(t, on(t, "node1", "cat /srv/late/file"), "precious")
}

func TestMountThatTheKubeletWouldEraseBlocksWhateverTheFlags(t *testing.T) {
	withWorkers(t)
	expect.OK(t, lab.Apply(t.Context(), workload.Pod("scratch", "node1", "volumes: [{name: d, emptyDir: {}}], containers: ["+workload.Idle("volumeMounts: [{name: d, mountPath: /d}]")+"]")))
	admin(t, "wait", "--timeout", "3m", "--for", "condition=Ready", "pod/scratch")
	point := "/var/lib/kubelet/pods/" + admin(t, "get", "pod", "scratch", "-o", "jsonpath={.metadata.uid}") + "/volumes/kubernetes.io~empty-dir/d/data"
	on(t, "node1", "mkdir -p /srv/unsafe $1; echo precious >/srv/unsafe/file; mount --bind /srv/unsafe $1", point)
	afterwards(t, "node1", "umount "+point+"; rm -r /srv/unsafe")

	before := fingerprint(t, "node1")
	expect.Error(t, teardown(t, acceptingLoss...), 3, "unsafe-mount: the kubelet would erase what is mounted at "+point, "unmount it on node1 first")
	expect.Equal(t, fingerprint(t, "node1"), before)
	expect.Equal(t, on(t, "node1", "cat /srv/unsafe/file"), "precious")
}

// Each is how node3 is set up before it joins, what must hold afterwards, and how it is put back.
func TestStateFoldersAndDriversOfEveryKind(t *testing.T) {
	withWorkers(t)
	expect.OK(t, lab.Do(t.Context(), "provision", "node3"))
	defer func() {
		expect.OK(t, lab.Do(t.Context(), "stop", "node3"))
		admin(t, "delete", "node", "node3", "--ignore-not-found")
	}()
	for _, test := range []struct{ name, arrange, check, undo string }{{
		name:    "a link to a shared folder",
		arrange: "mkdir -p /var/shared/plugins/jenkins /var/shared/db; echo x | tee /var/shared/plugins/jenkins/file >/var/shared/file; mount -t tmpfs db /var/shared/db; ln -s /var/shared /var/lib/kubelet",
		check:   `[ -L /var/lib/kubelet ]; mountpoint /var/shared/db; cd /var/shared; [ "$(echo * plugins/*/*)" = "db file plugins plugins/jenkins/file" ]`,
		undo:    "rm /var/lib/kubelet",
	}, {
		name:    "a disk, bound from a backing path",
		arrange: "mkdir -p /var/disk/kubelet /var/lib/kubelet; mount --bind /var/disk/kubelet /var/lib/kubelet",
		check:   `mountpoint /var/lib/kubelet; [ -z "$(ls -A /var/lib/kubelet)" ]; [ -z "$(grep ' /var/disk/' /proc/self/mountinfo)" ]`,
		undo:    "umount /var/lib/kubelet",
	}, {
		name: "another root folder, a drop-in, and the systemd cgroup driver",
		arrange: `echo 'KUBELET_EXTRA_ARGS=--root-dir /var/other/kubelet --cgroup-driver=systemd --config-dir /etc/drop-ins' >/etc/default/kubelet
			mkdir /etc/drop-ins /var/other-logs
			printf '%s\n' 'apiVersion: kubelet.config.k8s.io/v1beta1' 'kind: KubeletConfiguration' 'podLogsDir: /var/other-logs' >/etc/drop-ins/logs.conf
			runc='[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc'
			printf '%s]\nruntime_type = "io.containerd.runc.v2"\n%s.options]\nSystemdCgroup = true\n' "$runc" "$runc" >>/etc/containerd/config.toml
			systemctl restart containerd`,
		check: `[ -z "$(find /var/other/kubelet /var/other-logs /var/lib/kubelet -mindepth 1; grep /var/other /proc/self/mountinfo; systemctl list-units | grep kubepods)" ]`,
	}} {
		t.Run(test.name, func(t *testing.T) {
			on(t, "node3", test.arrange)
			join(t, "node3")
			apply(t, workload.Controller("DaemonSet", "resident", "", "nodeSelector: {kubernetes.io/hostname: node3}, containers: ["+workload.Idle()+"]"))
			admin(t, "rollout", "status", "--timeout", "3m", "daemonset/resident")
			if test.undo == "" {
				on(t, "node3", "systemctl list-units | grep 'kubepods.*pod.*slice'")
			}
			expect.OK(t, teardown(t, "node", "node3", "--yes"))
			expectClean(t, "node3")
			on(t, "node3", test.check+"\n"+test.undo)
			on(t, "cp1", emptyCluster)
		})
	}
}
