package machine

import (
	"fmt"
	"os"
	"testing"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/network"
)

func TestListOfVersion1NamesWhatNothingElseShows(t *testing.T) {
	content, err := os.ReadFile("testdata/until-reboot-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	remembered, err := parseUntilReboot(string(content))
	if err != nil {
		t.Fatal(err)
	}
	services := network.ParseIPVS("TCP  0A600001:01BB rr\nTCP  0AC90064:192B rr\n")
	for program, want := range map[string]string{
		"ipset":   "[] [{ipvs-service tcp 10.96.0.1:443} {network-plugin antrea}]",
		"ipvsadm": "[{ipvs-service tcp 10.96.0.1:443}] [{network-plugin antrea}]",
	} {
		n := podNetwork{remembered: remembered, programs: []string{program}}
		n.addIPVS(services, nil)
		n.leaveUnknownPlugins(nil)
		if got := fmt.Sprint(n.items, n.untilReboot); got != want {
			t.Errorf("with %s: %s", program, got)
		}
	}
	if _, err := parseUntilReboot(`{"version":2}`); err == nil {
		t.Error("a newer release's list passes for an empty one")
	}
}
