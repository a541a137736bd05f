package state

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
)

const (
	kubelet = "/var/lib/kubelet"
	aPod    = kubelet + "/pods/01234567-89ab-cdef-0123-456789abcdef"
)

// treeWith takes mounts as "SOURCE POINT", where a source that is a path is a bind from the root disk.
func treeWith(t *testing.T, mounted ...string) *Tree {
	lines := []string{"1 0 8:1 / / rw - ext4 disk rw"}
	for i, m := range mounted {
		source, point, _ := strings.Cut(m, " ")
		if strings.HasPrefix(source, "/") {
			lines = append(lines, fmt.Sprintf("%d 1 8:1 %s %s rw - ext4 disk rw", i+2, source, point))
		} else {
			lines = append(lines, fmt.Sprintf("%d 1 0:%[1]d / %s rw - %s none rw", i+2, point, source))
		}
	}
	table, err := mounts.Parse(strings.Join(lines, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	folders := Folders(DefaultPaths, Parts{}, nil, nil, nil)
	for i := range folders {
		folders[i].Real = folders[i].Path
	}
	return NewTree(folders, table)
}

func TestUnsafeMountsAreThoseThatTheKubeletDeletesThrough(t *testing.T) {
	for mount, unsafe := range map[string]bool{
		"tmpfs " + aPod + "/volumes/kubernetes.io~empty-dir/m":     false,
		"/data " + aPod + "/volumes/kubernetes.io~local-volume/pv": false,
		"nfs " + aPod + "/volumes/kubernetes.io~csi/pv/mount":      false,
		"/data " + aPod + "/volume-subpaths/v/c/0":                 false,
		"ext4 /var/log/pods": false,
		"/image " + aPod + "/volumes/kubernetes.io~empty-dir/container-disks/disk_0.img": false,
		"/data " + aPod + "/volumes/kubernetes.io~empty-dir/container-disks/data":        true,
		"/data " + aPod + "/volumes/kubernetes.io~empty-dir/d":                           true,
		"tmpfs " + aPod + "/volumes/kubernetes.io~empty-dir/d/inner":                     true,
		"/data " + aPod + "/volumes/kubernetes.io~configmap/c/inner":                     true,
		"/data " + aPod + "/containers/c/x":                                              true,
		"/data /var/log/pods/archive":                                                    true,
	} {
		if got := len(treeWith(t, mount).UnsafeMounts()) > 0; got != unsafe {
			t.Errorf("%s: unsafe is %t", mount, got)
		}
	}
}

func TestKeepListHoldsDataAndNotKubernetessOwnState(t *testing.T) {
	tree := treeWith(t,
		kubelet+"/plugins/driver/volume "+aPod+"/volumes/kubernetes.io~csi/pv/mount",
		aPod+"/volumes/kubernetes.io~configmap/c/file "+aPod+"/volume-subpaths/c/main/0",
		"/ "+aPod+"/volume-subpaths/host/main/1",
	)
	got := tree.KeepList(Claims{
		Volumes: []string{kubelet + "/plugins/pv", "/var/data", kubelet},
		HostPaths: [][]string{
			{"/", "/var/log", kubelet, kubelet + "/pods", kubelet + "/plugins", kubelet + "/device-plugins/gpu.sock", "/etc/kubernetes/kubelet.conf"},
			{kubelet + "/plugins_registry", kubelet + "/plugins/driver", kubelet + "/plugins/kubernetes.io/csi"},
			{kubelet + "/plugins/cache", aPod + "/volumes/kubernetes.io~csi/pv/mount"},
		},
	})
	if want := []string{kubelet + "/plugins/cache", kubelet + "/plugins/driver/volume", kubelet + "/plugins/pv"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestDeletionGoesRoundKeptDataAndUnknownNames(t *testing.T) {
	tree := treeWith(t)
	for i, f := range tree.Folders {
		tree.Folders[i].Children = map[string][]string{kubelet: {"config.yaml", "config.yaml.bak", "plugins"}, kubelet + "/plugins": {"a", "ab", "kubernetes.io", "with-files"}}[f.Path]
	}
	keep := []string{kubelet + "/plugins/a/deep/data"}
	listings := map[string][]string{kubelet + "/plugins/a": {"deep", "socket"}, kubelet + "/plugins/a/deep": {"data", "data2"}}
	fileless := []string{kubelet + "/plugins/a", kubelet + "/plugins/ab"}
	var got []string
	for _, deletion := range tree.Deletions(keep, listings, fileless) {
		got = append(got, deletion.Paths...)
	}
	if want := []string{"a/deep/data2", "a/socket", "ab", "kubernetes.io", "config.yaml"}; !slices.Equal(got, want) || len(tree.ParentsOf(keep)) != len(listings) {
		t.Errorf("deletes %q, by way of %q", got, tree.ParentsOf(keep))
	}
	if unknown := tree.Unknown(fileless); !slices.Equal(unknown, []string{kubelet + "/plugins/with-files", kubelet + "/config.yaml.bak"}) {
		t.Errorf("unknown: %q", unknown)
	}
}

func TestOnlyAFileInAFolderOfKubernetessIsItsOwn(t *testing.T) {
	for file, want := range map[string]bool{"/opt/k8s/a.key": true, "/etc/ssl/kube.key": false, "/root/.kube/config": false, "/home/ops/kubernetes/ca.key": false} {
		if IsOwnFile(file) != want {
			t.Errorf("%s is the cluster's own: %t", file, !want)
		}
	}
}

func TestOnlyTheKubeletsBindOfABlockVolumeIsOne(t *testing.T) {
	uid := path.Base(aPod)
	for file, want := range map[string]bool{
		kubelet + "/plugins/kubernetes.io/csi/volumeDevices/pv/dev/" + uid:                 true,
		kubelet + "/plugins/kubernetes.io~local-volume/volumeDevices/pv/" + uid:            true,
		kubelet + "/plugins/kubernetes.io/csi/volumeDevices/pv/dev/" + uid + " (deleted)":  true,
		kubelet + "/plugins/kubernetes.io/csi/volumeDevices/pv/dev/disk.img":               false,
		kubelet + "/plugins/kubernetes.io/csi/driver/0/globalmount/volumeDevices/a/" + uid: false,
		kubelet + "/plugins/driver/volumeDevices/pv/" + uid:                                false,
		"/srv/plugins/kubernetes.io/csi/volumeDevices/pv/dev/" + uid:                       false,
	} {
		if got := treeWith(t).IsBlockVolume(file); got != want {
			t.Errorf("%s: got %t", file, got)
		}
	}
}

func TestOnlyMountsThatCannotHangAreUnmountedTogether(t *testing.T) {
	const csi = kubelet + "/plugins/kubernetes.io/csi/"
	tree := treeWith(t, "tmpfs "+csi+"memory", "/data "+csi+"bind", "xfs "+csi+"disk", "nfs4 "+csi+"nfs", "fuse.s3 "+csi+"fuse",
		"nsfs /run/containerd/io.containerd.grpc.v1.cri/netns/cni-1")
	volumes, err := tree.Table.NextToUnmount(tree.Holds)
	var inert []string
	for _, volume := range volumes {
		if volume.IsInert {
			inert = append(inert, path.Base(volume.Root.Point))
		}
	}
	if err != nil || len(volumes) != 6 || !slices.Equal(inert, []string{"memory", "bind", "cni-1"}) {
		t.Errorf("%v of %d, and %v", inert, len(volumes), err)
	}
}

func TestFoldersThatALinkMakesOneAreJudgedAsOneAndStay(t *testing.T) {
	const ssl = "/etc/kubernetes/ssl"
	folders := Folders(DefaultPaths, Parts{ControlPlane: "static-pods"}, []Folder{Transient(ssl, `ca\.key`)}, nil, nil)
	for i, f := range folders {
		folders[i].Real = f.Path
		if f.Path == ssl || f.Path == "/etc/kubernetes/pki" {
			folders[i].Real = ssl
			folders[i].Children = []string{"ca.crt", "ca.key", "mine"}
		}
	}
	tree := NewTree(folders, treeWith(t).Table)
	var deleted []string
	for _, deletion := range tree.Deletions(nil, nil, nil) {
		deleted = append(deleted, deletion.Paths...)
		if deletion.Folder.Real == ssl && deletion.Folder.Transient {
			t.Errorf("%s would go, and leave a link to nothing", deletion.Folder.Path)
		}
	}
	if got := fmt.Sprint(deleted, tree.Unknown(nil)); got != "[ca.crt ca.key] [/etc/kubernetes/ssl/mine]" {
		t.Error(got)
	}
}
