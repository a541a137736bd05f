package machine

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
)

func TestNothingIsSaidToBeUnmountedUnlessItIs(t *testing.T) {
	uninstaller := distro.Uninstaller{Command: "k0s reset", Erases: []string{"/data"}}
	for point, want := range map[string]string{
		"/database":   "Nothing is mounted",
		"/data":       "still mounted at /data.",
		"/data/disks": "still mounted at /data/disks.",
	} {
		table, err := mounts.Parse("1 0 8:1 / / rw - ext4 disk rw\n2 1 8:2 / " + point + " rw - ext4 other rw\n")
		if err != nil {
			t.Fatal(err)
		}
		notes := uninstallNotes(uninstaller, []string{"/data/images", "/etc/k0s"}, table)
		if len(notes) != 3 || !strings.HasSuffix(notes[1], "kept in /data/images.") || !strings.Contains(notes[2], want) {
			t.Errorf("with a mount at %s: %q", point, notes)
		}
	}
}
