package node

import (
	"context"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/etcd"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
)

// StaleMember has outlived its Node. It counts against the quorum, and stops its machine from joining again.
type StaleMember struct {
	etcd.Member
	// Runs says that it still answers.
	Runs bool
}

// readStaleMembers is no reason to refuse where etcd cannot be asked: most names without a Node are typos.
func (f *Flow) readStaleMembers(ctx context.Context) error {
	var absent []string
	for _, n := range f.Nodes {
		if !n.HasObject() && f.request.Selector == nil {
			absent = append(absent, n.Name)
		}
	}
	planes := &f.ControlPlanes
	if len(absent) == 0 || len(planes.Etcd.Members) == 0 && !f.tryToReadEtcd(ctx, absent) {
		return context.Cause(ctx)
	}
	listed := slices.Concat(planes.Staying, f.present())
	isListed := func(host string) bool { return inventory.AnyAt(listed, host) }
	for _, member := range planes.Etcd.Members {
		if slices.Contains(absent, member.Name) && !slices.ContainsFunc(program.HostsOf(member.PeerURLs), isListed) {
			planes.Stale = append(planes.Stale, StaleMember{member, member.Healthy || f.etcdctl.Answers(ctx, member)})
		}
	}
	return context.Cause(ctx)
}

func (f *Flow) tryToReadEtcd(ctx context.Context, absent []string) bool {
	planes := &f.ControlPlanes
	if f.removesControlPlane() || f.readStaying(ctx) != nil {
		return false
	}
	var err error
	tries := f.api.EtcdPods(planes.staticPods())
	switch {
	case len(tries) > 0:
		f.etcdctl, err = kube.First(ctx, tries...)
	case planes.listsAStranger():
		planes.AreUnits = true
		err = f.findStayingMachine(ctx)
	default:
		return false
	}
	if err != nil {
		return false
	}
	// A member that is down makes the full reading slow, so the names come first.
	members, _ := f.etcdctl.Members(ctx)
	if !slices.ContainsFunc(members, func(m etcd.Member) bool { return slices.Contains(absent, m.Name) }) {
		return false
	}
	planes.Etcd, err = f.etcdctl.Read(ctx)
	return err == nil
}

// listsAStranger says that an API server has an etcd server that is on none of the control planes.
func (c ControlPlanes) listsAStranger() bool {
	isStranger := func(host string) bool { return !inventory.AnyAt(c.Staying, host) }
	return slices.ContainsFunc(c.Staying, func(n inventory.Node) bool {
		return slices.ContainsFunc(n.Program(inventory.APIServer).Hosts("etcd-servers"), isStranger)
	})
}

func (c ControlPlanes) staleOf(node string) (StaleMember, bool) {
	at := slices.IndexFunc(c.Stale, func(m StaleMember) bool { return m.Name == node })
	if at < 0 {
		return StaleMember{}, false
	}
	return c.Stale[at], true
}

// staleNodes are the chosen nodes of which only a member is left.
func (s Snapshot) staleNodes() []inventory.Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n inventory.Node) bool {
		_, isStale := s.ControlPlanes.staleOf(n.Name)
		return !isStale
	})
}

// withoutStale gives etcd as the other removals will find it, since the stale members go first.
func (c ControlPlanes) withoutStale() etcd.Cluster {
	cluster := c.Etcd
	for _, member := range c.Stale {
		cluster = cluster.Without(member.ID)
	}
	return cluster
}

func (s Snapshot) staleBlockers() []model.Blocker {
	members := map[string][]etcd.Member{}
	for _, member := range s.ControlPlanes.Stale {
		if member.Runs {
			return rules.StaleMemberRuns(member.Member)
		}
		members[member.Name] = append(members[member.Name], member.Member)
	}
	return rules.Quorum(s.ControlPlanes.Etcd, inventory.Names(s.staleNodes()), members)
}
