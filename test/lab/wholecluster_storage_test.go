//go:build lab

package lab_test

import (
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// The server is the host's own bindfs, which a pod runs in its own cgroup and ends on SIGTERM. It keeps its files
// in a claim of its own, as a file server does.
const serveVolume = `trap 'kill -9 $!; exit' TERM; ` +
	`chroot /host bindfs -f -o direct_io /srv/store/disk /srv/store/served & wait`

// writeAtTheEnd needs its volume for two seconds after SIGTERM.
const writeAtTheEnd = `trap 'sleep 2; echo flushed >/data/last; exit' TERM; sleep 2147483647 & wait`

func storeVolume(name, mode string) string {
	const size = "{storage: 1Gi}"
	return "---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: " + name + "}, spec: {capacity: " + size +
		", accessModes: [" + mode + "], hostPath: {path: /srv/store/" + name + "}}}\n" +
		"---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}, spec: {volumeName: " + name +
		", storageClassName: '', accessModes: [" + mode + "], resources: {requests: " + size + "}}}\n"
}

// useServedVolume runs, on node2, a pod that serves a volume and another that writes to it as it shuts down.
// It gives the check for after the cluster's teardown.
func useServedVolume(t *testing.T) (expectLastWrite func()) {
	on(t, "node2", "mkdir -p /srv/store/disk /srv/store/served")
	expect.OK(t, lab.Apply(t.Context(), storeVolume("disk", "ReadWriteOnce")+storeVolume("served", "ReadWriteMany")+
		workload.Pod("server", "node2", `volumes: [{name: h, hostPath: {path: /}}, {name: s, hostPath: {path: /srv/store}}, `+
			`{name: d, persistentVolumeClaim: {claimName: disk}}], containers: [{name: main, `+
			`image: "lab.internal/busybox:1", securityContext: {privileged: true}, command: [sh, -c, "`+serveVolume+`"], `+
			`volumeMounts: [{name: h, mountPath: /host}, {name: d, mountPath: /disk}, `+
			`{name: s, mountPath: /host/srv/store, mountPropagation: Bidirectional}]}]`)))
	expect.Eventually(t, func() error { return lab.On("node2").Script(t.Context(), "mountpoint /srv/store/served").Err() })
	expect.OK(t, lab.Apply(t.Context(), workload.Pod("writer", "node2",
		`volumes: [{name: v, persistentVolumeClaim: {claimName: served}}], containers: [{name: main, `+
			`image: "lab.internal/busybox:1", command: [sh, -c, "`+writeAtTheEnd+`"], `+
			`volumeMounts: [{name: v, mountPath: /data}]}]`)))
	admin(t, "wait", "--timeout", "3m", "--for", "condition=Ready", "pod/server", "pod/writer")
	return func() {
		t.Helper()
		expect.Equal(t, on(t, "node2", "cat /srv/store/disk/last"), "flushed")
		on(t, "node2", "umount -c -l /srv/store/served; rm -r /srv/store")
	}
}
