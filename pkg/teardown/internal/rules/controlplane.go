package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// LastControlPlane takes the number of other control planes, none of whose API servers runs.
func LastControlPlane(node string, others int) []model.Blocker {
	message := node + " is the last control plane"
	if others > 0 {
		message += " whose API server runs"
	}
	return one(model.LastControlPlane, node, node, message,
		"to remove the whole cluster: kubectl teardown cluster --dry-run")
}

// EtcdUnasked takes the failure to read a stacked etcd.
func EtcdUnasked(node string, err error) []model.Blocker {
	return one(model.EtcdQuorum, node, "etcd", "etcd cannot be asked about its members: "+err.Error(),
		"check the other control planes' etcd and kubelets")
}

// Quorum plays the removals through in the order of the nodes. members has those that fit each.
func Quorum(cluster etcd.Cluster, going []string, members map[string][]etcd.Member) []model.Blocker {
	for _, node := range going {
		fitting := members[node]
		if len(fitting) > 1 {
			message := fmt.Sprintf("the etcd members %s and %s both fit %s", fitting[0].ID, fitting[1].ID, node)
			return one(model.EtcdQuorum, node, "etcd", message, "remove the stale one with etcdctl member remove")
		}
		for _, member := range fitting {
			if blockers := QuorumRefusal(node, member, cluster.CheckRemoval(member)); len(blockers) > 0 {
				return blockers
			}
			cluster = cluster.Without(member.ID)
		}
	}
	return nil
}

// OnlyControlPlane is LastControlPlane for a reboot.
func OnlyControlPlane(node string) []model.Blocker {
	return one(model.LastControlPlane, node, node, "no other API server would run while "+node+" reboots",
		"leave it out; drain it without --reboot, and reboot it yourself")
}

// QuorumWhileDown is for a reboot, during which the node's members stay voters.
func QuorumWhileDown(cluster etcd.Cluster, node string, members []etcd.Member) []model.Blocker {
	healthy, down := cluster.Voters()
	voters := len(healthy) + len(down)
	isOwn := func(m etcd.Member) bool {
		return slices.ContainsFunc(members, func(own etcd.Member) bool { return own.ID == m.ID })
	}
	healthy = slices.DeleteFunc(healthy, isOwn)
	if len(healthy) > voters/2 {
		return nil
	}
	hint := "join another control plane first"
	if down = slices.DeleteFunc(down, isOwn); len(down) > 0 {
		hint = "bring " + down[0].String() + " back first"
	}
	const form = "while %s reboots, etcd would have %d of %d voters healthy, and needs %d"
	return one(model.EtcdQuorum, node, "etcd", fmt.Sprintf(form, node, len(healthy), voters, voters/2+1), hint)
}

// QuorumRefusal gives a blocker if the error is an *etcd.QuorumError.
func QuorumRefusal(node string, member etcd.Member, err error) []model.Blocker {
	refusal, refused := errors.AsType[*etcd.QuorumError](err)
	if !refused {
		return nil
	}
	isMember := func(name string) bool { return name == member.String() }
	othersDown := slices.DeleteFunc(slices.Clone(refusal.Down), isMember)
	hint := "join another control plane first"
	switch {
	case len(othersDown) > 0:
		hint = fmt.Sprintf("bring %s back, or remove it first: kubectl teardown node %[1]s --skip-host", othersDown[0])
	case len(refusal.Down) > 0:
		hint = "bring " + node + " back first"
	}
	return one(model.EtcdQuorum, node, member.String(), refusal.Reason, hint)
}

// IsLost says that an endpoint leads to none but the nodes that go.
func IsLost(endpoint inventory.Endpoint, going []string) bool {
	stays := func(name string) bool { return !slices.Contains(going, name) }
	return len(endpoint.LeadsTo) > 0 && !slices.ContainsFunc(endpoint.LeadsTo, stays)
}

// EndpointLoss takes an endpoint that IsLost.
func EndpointLoss(e inventory.Endpoint) []model.Blocker {
	message := fmt.Sprintf("%s, %s, leads only to %s", e.What, e.Address, strings.Join(e.LeadsTo, " and "))
	return one(model.EndpointLoss, e.LeadsTo[0], e.Address, message,
		"point it at another control plane, or --allow endpoint-loss")
}

// NoWayToFinish is for a run that would lose its own server, and reaches none of those that stay.
func NoWayToFinish(server inventory.Endpoint, survivors []string) []model.Blocker {
	return one(model.HostUnreachable, server.LeadsTo[0], strings.Join(survivors, ","),
		"no other API server can be reached to finish the run", "use a context whose server is another control plane")
}

// StaleMemberRuns is for a member whose Node is gone. Its machine still serves the cluster, and holds its keys.
func StaleMemberRuns(member etcd.Member) []model.Blocker {
	return one(model.EtcdQuorum, member.Name, member.ID.String(),
		fmt.Sprintf("%s has no Node, but its etcd member %s still runs", member.Name, member.ID),
		"restart its kubelet, which registers the Node again, or switch the machine off; then run the same command")
}
