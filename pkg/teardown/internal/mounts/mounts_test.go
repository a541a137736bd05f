package mounts

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubectl-belay/belay/internal/seeded"
)

var kernelEscapes = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)

func mountinfo(mounts []Mount) string {
	var text strings.Builder
	for _, m := range mounts {
		tags := ""
		if m.PeerGroup != 0 {
			tags = fmt.Sprintf(" master:9 shared:%d", m.PeerGroup)
		}
		escape := kernelEscapes.Replace
		fmt.Fprintf(&text, "%d %d %s %s %s rw%s - %s %s rw\n", m.ID, m.Parent, m.Device, escape(m.Root), escape(m.Point), tags, m.Type, escape(m.Source))
	}
	return text.String()
}

func tableOf(t rapid.TB, mounts ...Mount) *Table {
	table, err := Parse(mountinfo(mounts))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

var root = Mount{ID: 1, Device: "8:1", Root: "/", Point: "/", Type: "ext4", Source: "/dev/sda1"}

func TestAnyPathSurvivesTheMountTable(t *testing.T) {
	text := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"a", " ", " - ", "-", "\n", "\t", "\r", `\`, `\040`, "é", "\xff", "\u00a0", "//deleted"})),
		func(parts []string) string { return strings.Join(parts, "") })
	seeded.Check(t, func(t *rapid.T) {
		want := []Mount{root, {
			ID: 2, Parent: 1, Device: "0:5", Root: "/" + text.Draw(t, "root"), Point: "/" + text.Draw(t, "point"),
			PeerGroup: rapid.IntRange(0, 3).Draw(t, "group"), Type: "fuse", Source: text.Draw(t, "source"),
		}}
		if diff := cmp.Diff(want, tableOf(t, want...).Mounts); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestTableThatIsCutShortIsRefused(t *testing.T) {
	for _, text := range []string{"", "1 0 8:1 / / rw", mountinfo([]Mount{root}) + "2 1 0:5 / /a rw - tmpfs"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}

// leadsTo is the kernel's rule, stated another way than Covering: of the mounts that lie on the
// path, the newest wins, since each was mounted on what the path led to at the time.
func leadsTo(mounts []Mount, p string) Mount {
	for _, m := range slices.Backward(mounts) {
		if _, inside := Below(m.Point, p); inside {
			return m
		}
	}
	return Mount{}
}

func TestUnmountOrderClearsTheTreeAndNothingElse(t *testing.T) {
	inTree := func(point string) bool { return strings.HasPrefix(point, "/tree/") }
	seeded.Check(t, func(t *rapid.T) {
		live := []Mount{root}
		for id := range rapid.IntRange(1, 25).Draw(t, "mounts") {
			steps := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a b"}), 1, 3).Draw(t, "steps")
			point := path.Join(rapid.SampledFrom([]string{"/tree", "/tree", "/tree2"}).Draw(t, "top"), path.Join(steps...))
			live = append(live, Mount{ID: id + 2, Parent: leadsTo(live, point).ID, Device: "0:9", Root: "/", Point: point, Type: "tmpfs"})
		}
		outside := slices.DeleteFunc(slices.Clone(live), func(m Mount) bool { return inTree(m.Point) })
		for len(live) > len(outside) {
			volumes, err := tableOf(t, live...).NextToUnmount(inTree)
			if err != nil || len(volumes) == 0 {
				t.Fatalf("stuck (%v) at:\n%s", err, mountinfo(live))
			}
			for _, volume := range volumes {
				for _, m := range append(volume.Children, volume.Root) {
					if leadsTo(live, m.Point) != m || slices.ContainsFunc(live, func(child Mount) bool { return child.Parent == m.ID }) {
						t.Fatalf("mount %d is hidden or busy in:\n%s", m.ID, mountinfo(live))
					}
					live = slices.DeleteFunc(live, func(other Mount) bool { return other == m })
				}
			}
		}
		if !slices.Equal(live, outside) {
			t.Fatalf("left:\n%s", mountinfo(live))
		}
	})
}

func TestCopyOfAnOutsideMountIsNotUnmounted(t *testing.T) {
	shared := root
	shared.PeerGroup = 1
	bind := Mount{ID: 2, Parent: 1, Device: "8:1", Root: "/data", Point: "/tree/v", PeerGroup: 1, Type: "ext4"}
	outside := Mount{ID: 3, Parent: 1, Device: "8:2", Root: "/", Point: "/data", Type: "ext4"}
	stacked := Mount{ID: 4, Parent: 2, Device: "8:2", Root: "/", Point: "/tree/v", Type: "ext4"}
	inTree := func(point string) bool { return point == "/tree/v" }
	if _, err := tableOf(t, shared, bind, outside, stacked).NextToUnmount(inTree); err == nil || !strings.Contains(err.Error(), "also unmount /data") {
		t.Errorf("the disk at /data came first, and got %v", err)
	}
	if _, err := tableOf(t, shared, bind, stacked, outside).NextToUnmount(inTree); err != nil {
		t.Errorf("the one in the tree came first, and got %v", err)
	}
}
