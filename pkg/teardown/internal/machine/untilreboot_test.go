package machine

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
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
	n := podNetwork{remembered: remembered, programs: []string{"ipvsadm"}}
	n.addIPVS(services, nil)
	n.leaveUnknownPlugins(nil)
	if got := fmt.Sprint(n.items, n.untilReboot); got != "[] [{ipvs-service tcp 10.96.0.1:443} {network-plugin antrea}]" {
		t.Error(got)
	}
	if _, err := parseUntilReboot(`{"version":2}`); err == nil {
		t.Error("a newer release's list passes for an empty one")
	}
}

func TestWhatTheMachineHasNoProgramToRemoveIsLeftUntilAReboot(t *testing.T) {
	links, err := network.ParseLinks(`[{"ifname":"kube-dummy-if","addr_info":[{"local":"10.96.0.1"}]}]`)
	network.SetKinds(links, map[string]string{"dummy": "0:"})
	n := podNetwork{links: links}
	n.add(model.KindFirewall, "iptables -t filter chain KUBE-ROUTER-INPUT")
	n.addIPVS(network.ParseIPVS("TCP  0A600001:01BB rr\n"), nil)
	n.leaveUnseenSets()
	want := []model.Item{{Kind: model.KindIPVSService, Name: "tcp 10.96.0.1:443"}, unseenSets}
	if err != nil || len(n.calls) > 0 || !slices.Equal(n.untilReboot, want) {
		t.Errorf("%v, with the calls %v, leaves %v", err, n.calls, n.untilReboot)
	}
}
