package machine

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/network"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

const (
	// untilRebootFile lies in memory, and so ends with what it lists.
	untilRebootFile    = MemoryFolder + "/belay/until-reboot.json"
	untilRebootVersion = 1
)

type untilRebootList struct {
	Version int          `json:"version"`
	Items   []model.Item `json:"items"`
}

func parseUntilReboot(content string) ([]model.Item, error) {
	if content == "" {
		return nil, nil
	}
	var list untilRebootList
	if json.Unmarshal([]byte(content), &list) != nil || list.Version != untilRebootVersion {
		return nil, errors.New(untilRebootFile + " is damaged, or is a newer release's")
	}
	return list.Items, nil
}

// RememberUntilReboot takes a survey's UntilReboot. It writes down those that are known only by what
// the teardown removes, so that a later verify still names them.
func (m *Machine) RememberUntilReboot(ctx context.Context, items []model.Item) error {
	items = slices.DeleteFunc(slices.Clone(items), func(item model.Item) bool {
		return item.Kind != model.KindPlugin && item.Kind != model.KindIPVSService && item != unseenSets
	})
	if len(items) == 0 {
		return nil
	}
	content, err := json.Marshal(untilRebootList{untilRebootVersion, items})
	if err != nil {
		return err
	}
	_, err = m.conn.Do(ctx, remote.WriteRecord.With(untilRebootFile, string(content)))
	return err
}

func (n *podNetwork) leave(kind model.Kind, name string) {
	if item := (model.Item{Kind: kind, Name: name}); !slices.Contains(n.untilReboot, item) {
		n.untilReboot = append(n.untilReboot, item)
	}
}

// unseenSets stands for those of a pod network that has brought its own ipset, on a machine that has none.
var unseenSets = model.Item{Kind: model.KindFirewall, Name: "the pod network's IP sets, since the machine lacks ipset"}

// setUser is a chain of a program that makes IP sets.
var setUser = regexp.MustCompile(`chain (cali-|KUBE-ROUTER-|KUBE-NODE-PORT$)`)

func (n *podNetwork) leaveUnseenSets() {
	hasUser := slices.ContainsFunc(n.items, func(item model.Item) bool { return setUser.MatchString(item.Name) })
	if !slices.Contains(n.programs, "ipset") && (hasUser || slices.Contains(n.remembered, unseenSets)) {
		n.leave(unseenSets.Kind, unseenSets.Name)
	}
}

func (n *podNetwork) leaveBPF(firewalls []firewall, pins map[string]listing) {
	for _, link := range n.links {
		if network.IsBPFLink(link.Name) {
			n.leave(model.KindLink, link.Name)
		}
		if link.Name == "cilium_host" {
			n.note("Cilium's programs and links stay, since removing them in the wrong order cuts the machine off. " +
				"Reboot it, or run `cilium-dbg post-uninstall-cleanup`.")
		}
	}
	for _, f := range firewalls {
		for _, table := range network.ParseTables(f.saved) {
			for _, chain := range table.Chains {
				if network.IsBPFChain(chain) {
					n.leave(model.KindFirewall, f.program+" -t "+table.Name+" chain "+chain)
				}
			}
		}
	}
	for _, folder := range network.PinFolders() {
		for _, name := range pins[folder].children {
			if network.IsBPFPin(name) {
				n.leave(model.KindBPF, path.Join(folder, name))
			}
		}
	}
}

func (n *podNetwork) leaveUnknownPlugins(configs map[string]string) {
	plugins := n.id.UnknownPlugins(configs)
	for _, item := range n.remembered {
		if item.Kind == model.KindPlugin && !slices.Contains(plugins, item.Name) {
			plugins = append(plugins, item.Name)
		}
	}
	for _, plugin := range plugins {
		n.leave(model.KindPlugin, plugin)
		n.note("Belay does not know the network plugin " + plugin + ", so its links, routes and rules stay.")
	}
}
