package network

import (
	"slices"
	"testing"
)

func TestPackagedNetworkOfCRIOIsCleanedButItsFileStays(t *testing.T) {
	id := Identify(Clues{Joined: true, HasKubelet: true, Configs: map[string]string{
		"11-crio-ipv4-bridge.conflist": `{"name": "crio", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true}]}`,
		"87-podman-bridge.conflist":    `{"name": "podman", "plugins": [{"type": "bridge", "bridge": "cni-podman0", "isGateway": true}]}`,
	}})
	if len(id.Files) > 0 || !slices.Contains(id.Names, "crio") || slices.Contains(id.Names, "podman") || !slices.Equal(id.Bridges, []string{"cni0"}) {
		t.Errorf("got %+v", id)
	}
}
