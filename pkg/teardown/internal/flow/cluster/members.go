package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/endpoint"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/retire"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/wipe"
)

// leaseTimeout outlasts the 25 seconds for which an API server that has gone may still be listed.
const leaseTimeout = 30 * time.Second

// addOtherMembers adds to the Nodes those machines that only the request or the record knows of.
func (f *Flow) addOtherMembers() {
	indexOf := func(name string) int {
		return slices.IndexFunc(f.Members, func(m Member) bool { return m.Name == name })
	}
	add := func(name string) {
		if indexOf(name) < 0 {
			f.Members = append(f.Members, Member{Node: inventory.Node{Name: name}})
		}
	}
	for _, entry := range f.Earlier.Machines {
		// With the API's word to go by, only a machine that was begun is still the record's concern.
		if f.FromRecord || entry.State == model.StateUntouched || slices.Contains(f.request.Hosts, entry.Name) {
			add(entry.Name)
		}
		at := indexOf(entry.Name)
		if at < 0 {
			continue
		}
		// One that has joined again is a new member.
		if m := &f.Members[at]; !m.HasObject() || string(m.Object.UID) == entry.NodeUID {
			m.Entry = entry
			m.Recorded = true
			m.KnownControlPlane = entry.ControlPlane
		}
	}
	if f.FromRecord {
		return
	}
	for _, name := range f.request.Hosts {
		add(name)
	}
}

// readMachinesAndContexts judges the contexts while the cluster can still answer.
func (f *Flow) readMachinesAndContexts(ctx context.Context) (err error) {
	var group errgroup.Group
	group.SetLimit(wipe.MaxLogins)
	for i := range f.Members {
		group.Go(func() error {
			f.readMachine(ctx, &f.Members[i])
			return nil
		})
	}
	var local retire.Findings
	if f.FromRecord {
		local, err = retire.Recall(f.request.Local, f.retiring(), f.Earlier.Contexts)
	} else {
		local, err = retire.Ask(ctx, f.request.Local, f.retiring(), f.Earlier.Contexts, f.request.Config)
	}
	_ = group.Wait()
	f.Local = local
	return cmp.Or(context.Cause(ctx), err)
}

// retiring describes the cluster as the kubeconfig leads to it, or led to it when the teardown began.
func (f *Flow) retiring() retire.Cluster {
	cluster := retire.Cluster{UID: f.Cluster.UID, CAs: f.Cluster.CAs, Server: f.Earlier.Server}
	if !f.FromRecord {
		cluster.Server = kube.ServerOf(f.request.Access)
	}
	return cluster
}

func (f *Flow) readMachine(ctx context.Context, m *Member) {
	switch {
	// Without the API, nothing says that a machine which is done has not joined another cluster since.
	case f.FromRecord && m.Entry.State != model.StateUntouched:
	case !m.HasObject():
		f.readWithoutNode(ctx, m)
	case len(rules.UnsupportedNode(m.Node, "")) == 0:
		inspector := wipe.Inspector{
			Logins: f.logins, Access: f.request.Access, API: f.api, Cluster: f.Cluster, Volumes: f.PersistentVolumes,
		}
		inspector.Inspect(ctx, &m.Node)
	}
}

// readWithoutNode is for a controller, and for a Node that only the record still knows.
func (f *Flow) readWithoutNode(ctx context.Context, m *Member) {
	owner := machine.Owner{Node: m.Name, UID: cmp.Or(m.Entry.NodeUID, f.Cluster.UID), CAs: f.Cluster.CAs}
	m.Machine = f.logins.Read(ctx, m.Name, f.request.WayTo(ctx, m.Name, m.Entry.Address), owner)
	if !m.Machine.IsReadable() {
		return
	}
	login := f.logins.Of(m.Machine)
	// No credential goes to a machine of another CA.
	if m.Entry.NodeUID == "" && certs.Overlap(m.Machine.ControlPlane.CAs, f.Cluster.CAs) {
		m.Holds = slices.Concat(f.askAPIServer(ctx, login, m.Machine), f.askEtcd(ctx, login, m.Machine))
	}
	// One that the record knows may have been cleaned since, which only a survey shows.
	isRecorded := m.Recorded && strings.EqualFold(m.Entry.MachineID, m.Machine.MachineID)
	if isRecorded || rules.ProveWithoutNode(m.Machine, f.Cluster.CAs, m.Holds, m.Entry) == "" {
		login.SurveyAlone(ctx, &m.Machine)
	}
}

// askAPIServer says whether a controller's own holds this cluster. It gives nothing if that does not answer.
func (f *Flow) askAPIServer(ctx context.Context, login *wipe.Login, m inventory.Machine) []bool {
	server := m.ControlPlane.APIServer
	if !server.Exists() || f.FromRecord {
		return nil
	}
	own, err := kube.At(f.request.Config, f.Cluster.CABundle, server.LocalAddress(), login.Dial)
	if err != nil {
		return nil
	}
	uid, err := own.ProbeUID(ctx)
	if err != nil {
		return nil
	}
	return []bool{uid == f.Cluster.UID}
}

// askEtcd is askAPIServer for its etcd.
func (f *Flow) askEtcd(ctx context.Context, login *wipe.Login, m inventory.Machine) []bool {
	if !m.ControlPlane.EtcdActive {
		return nil
	}
	server := m.ControlPlane.APIServer
	prefix := strings.TrimSuffix(cmp.Or(server.Flag("etcd-prefix"), "/registry"), "/")
	stored, err := login.Etcd(m.ControlPlane).Get(ctx, prefix+"/namespaces/kube-system")
	// Without the API server's unit, the prefix is a guess, so a missing key says nothing.
	if err != nil || strings.HasPrefix(stored, "k8s:enc:") || stored == "" && !server.Exists() {
		return nil
	}
	return []bool{strings.Contains(stored, f.Cluster.UID)}
}

func (f *Flow) readControlPlanes(ctx context.Context) {
	f.dropTwins()
	f.addUnnamedServers(ctx)
	planes := inventory.ControlPlanes(nodesOf(f.Members))
	f.ExternalEtcd = inventory.ExternalEtcd(planes, f.Cluster.HasStackedEtcd())
	if len(planes) > 1 {
		tracer := endpoint.Tracer{
			Access: f.request.Access, Cluster: f.Cluster, ControlPlanes: planes, Resolve: f.logins.Resolve,
		}
		f.Serving = tracer.Server(ctx).LeadsTo
	}
}

// dropTwins keeps one name for a machine that was given two, and a Node's before any other.
func (f *Flow) dropTwins() {
	seen := map[string]bool{}
	f.Members = slices.DeleteFunc(f.Members, func(m Member) bool {
		id := m.Machine.MachineID + m.Machine.BootID
		isTwin := seen[id] && m.Machine.BootID != "" && !m.HasObject()
		seen[id] = true
		return isTwin
	})
}

// addUnnamedServers keeps a controller from outliving its cluster's credentials.
func (f *Flow) addUnnamedServers(ctx context.Context) {
	unnamed := f.unnamed(f.Running)
	if len(unnamed) == 0 {
		return
	}
	dialers := f.logins.Dialers(f.request.Access, nodesOf(f.Members))
	if _, err := kube.Find(ctx, f.request.Config, f.Cluster, unnamed, dialers...); err != nil {
		silent := "the API server at " + unnamed[0] + ", which does not answer, to drop out of the cluster's endpoints"
		model.Announce(f.request.Access, "", silent)
		_ = wait.PollUntilContextTimeout(ctx, time.Second, leaseTimeout, false, func(context.Context) (bool, error) {
			if running, err := f.api.RunningServers(ctx); err == nil {
				unnamed = f.unnamed(running)
			}
			return len(unnamed) == 0, nil
		})
	}
	for _, server := range unnamed {
		address := inventory.HostOf(server)
		failure := &model.HintError{
			Err:  errors.New(address + ": it runs an API server of this cluster, but is not a Node"),
			Hint: "name it with --ssh-host " + address,
		}
		unreached := inventory.Machine{Visited: true, Dest: address, Failure: failure}
		n := inventory.Node{Name: address, KnownControlPlane: true, Machine: unreached}
		f.Members = append(f.Members, Member{Node: n})
	}
}

// unnamed gives the servers that run on none of the machines.
// A controller that could not be read may be any one of them.
func (f *Flow) unnamed(servers []string) []string {
	nodes := nodesOf(f.Members)
	isNamed := func(server string) bool { return inventory.AnyAt(nodes, server) }
	servers = slices.DeleteFunc(slices.Clone(servers), isNamed)
	unread := 0
	for _, n := range nodes {
		if !n.HasObject() && n.Machine.Visited && n.Machine.BootID == "" {
			unread++
		}
	}
	if len(servers) <= unread {
		return nil
	}
	return servers
}
