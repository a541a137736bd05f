package distro

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/systemd"
)

// agentLayout is the worker of a distribution whose one unit runs both the kubelet and containerd.
type agentLayout interface {
	distribution() distros.Distribution
	// subcommands are those with which its program runs a worker, and a server.
	subcommands() (worker string, server []string)
	// read goes by a unit of either kind, and by the configuration files that the unit leads to.
	read(ctx context.Context, conn *remote.Conn, unit systemd.Unit) (setup, error)
	// folders are those that it has on a machine, beyond every kubelet's.
	folders(state.Agent) []state.Folder
	// kept is what it may have on a machine, and a teardown leaves.
	kept(state.Agent) []model.Kept
	uninstaller(state.Agent, state.Paths) Uninstaller
}

func agentLayouts() []agentLayout { return []agentLayout{newK3s(), newRKE2(), k0s{}} }

func layoutOf(agent state.Agent) (agentLayout, bool) {
	for _, l := range agentLayouts() {
		if l.distribution().Name == agent.Distribution {
			return l, true
		}
	}
	return nil, false
}

// KnowsAgent is false of one whose distribution has no layout here.
func KnowsAgent(agent state.Agent) bool {
	_, known := layoutOf(agent)
	return known
}

// setup is what a unit and its configuration say.
type setup struct {
	agent state.Agent
	// kubelet has the flags that the agent gives its kubelet.
	kubelet program.Program
	// server is the URL of the cluster's API, where the kubelet knows only a proxy inside the agent.
	server string
	// serverFiles are those of which a server has some, and a worker none.
	serverFiles []string
	// oddity says how it differs from the layout, or is empty. It completes "it runs k3s, but".
	oddity string
}

// candidate is a unit that runs a distribution's program.
type candidate struct {
	setup
	layout agentLayout
	unit   systemd.Unit
	// isServer is true of a worker's unit too, if the data folder is a server's.
	isServer bool
	// hasJoined says that it has a kubelet's kubeconfig, or a server's files.
	hasJoined bool
}

func (c candidate) runs() bool { return c.unit.IsActive() || c.unit.IsChanging() }

func (c candidate) isLive() bool { return c.runs() || c.unit.IsLive() }

// readDistribution records the agent that the machine has, or why its distribution cannot be cleaned.
func (d *discovery) readDistribution(ctx context.Context) error {
	var patterns, usualFolders []string
	for _, l := range agentLayouts() {
		patterns = append(patterns, l.distribution().Units)
	}
	for _, other := range distros.All() {
		usualFolders = append(usualFolders, other.DataFolder)
	}
	kubelet := d.units[KubeletUnit]
	var unitNames, folders, credentials string
	err := d.conn.Ask(ctx,
		remote.ListUnitFiles.With(patterns...).Into(&unitNames),
		remote.ListExisting.With(usualFolders...).Into(&folders),
		remote.ListExisting.With(append(usualCredentials(), kubelet.File("kubeconfig"))...).Into(&credentials))
	if err != nil {
		return err
	}
	candidates, err := d.readCandidates(ctx, remote.Entries(unitNames))
	if err != nil {
		return err
	}

	candidates = thoseThatCount(candidates, credentials != "", kubelet.IsLive())
	server := slices.IndexFunc(candidates, func(c candidate) bool { return c.isServer })
	switch {
	case len(candidates) == 0:
		return d.refuseUnrecognised(ctx, remote.Entries(folders))
	case server >= 0:
		d.NeedsToolsOf = candidates[server].layout.distribution()
		d.Unsupported = "it is a server of " + d.NeedsToolsOf.Name + ", and may hold the datastore"
	case len(candidates) > 1:
		d.refuse(candidates[0], "has two agents, "+candidates[0].unit.Name+" and "+candidates[1].unit.Name)
	case credentials != "":
		d.refuse(candidates[0], "also has "+remote.Entries(credentials)[0]+", of another installation")
	default:
		return d.takeAgent(ctx, candidates[0])
	}
	return nil
}

func (d *discovery) refuse(c candidate, oddity string) {
	d.Unsupported = "it runs " + c.layout.distribution().Name + ", but " + oddity
}

// thoseThatCount leaves out the units that are switched off, on a machine that has moved on to something else.
// RKE2 installs a server's unit on every worker too.
func thoseThatCount(candidates []candidate, hasOtherCredentials, hasLiveKubelet bool) []candidate {
	isInUse := func(c candidate) bool { return c.isLive() || c.hasJoined }
	anyIsInUse := slices.ContainsFunc(candidates, isInUse)
	return slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool {
		switch {
		case c.isLive():
			return false
		case hasOtherCredentials:
			return true
		case c.hasJoined:
			return false
		}
		// What is left is a worker that has been torn down, or one that has never run.
		return c.isServer || hasLiveKubelet || anyIsInUse
	})
}

func (d *discovery) readCandidates(ctx context.Context, names []string) ([]candidate, error) {
	// systemctl refuses to show a template.
	names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "@.") })
	if len(names) == 0 {
		return nil, nil
	}
	units, err := systemd.ReadDeclared(ctx, d.conn, slices.Compact(slices.Sorted(slices.Values(names)))...)
	if err != nil {
		return nil, err
	}
	var candidates []candidate
	for _, unit := range units {
		c, isCandidate := recognise(unit)
		if !isCandidate {
			continue
		}
		c.setup, err = c.layout.read(ctx, d.conn, unit)
		if err != nil {
			return nil, err
		}
		var serverFiles, kubeconfig string
		err = d.conn.Ask(ctx,
			remote.ListExisting.With(c.serverFiles...).Into(&serverFiles),
			remote.ListExisting.With(c.agent.Kubeconfig).Into(&kubeconfig))
		if err != nil {
			return nil, err
		}
		c.hasJoined = serverFiles != "" || kubeconfig != "" && !c.isServer
		c.isServer = c.isServer || serverFiles != ""
		candidates = append(candidates, c)
	}
	return candidates, nil
}

// recognise goes by what the unit runs, since an installer lets the user choose its name.
func recognise(unit systemd.Unit) (candidate, bool) {
	for _, l := range agentLayouts() {
		if !unit.Exists() || path.Base(unit.Args[0]) != l.distribution().Program {
			continue
		}
		worker, server := l.subcommands()
		for _, arg := range unit.Args[1:] {
			if arg == worker || slices.Contains(server, arg) {
				return candidate{layout: l, unit: unit, isServer: arg != worker}, true
			}
		}
	}
	return candidate{}, false
}

func (d *discovery) takeAgent(ctx context.Context, c candidate) error {
	c.agent.Distribution = c.layout.distribution().Name
	c.agent.Unit = c.unit.Name
	c.agent.Program = c.unit.Args[0]
	d.Parts.Agent = c.agent
	d.Parts.Units = []string{c.unit.Name}
	d.HasKubelet = true
	d.KubeletActive = c.runs()
	d.Endpoint = c.server
	if err := d.readKubeletPaths(ctx, c.kubelet); err != nil {
		return err
	}
	oddity := d.oddityOf(c)
	if oddity != "" {
		d.refuse(c, oddity)
		return nil
	}
	return d.checkAgentsFiles(ctx, c)
}

// plainPath is one that systemctl shows as it is, and that can be a word of a command.
var plainPath = regexp.MustCompile(`^(/[\w.+@-]+)+$`)

func (d *discovery) oddityOf(c candidate) string {
	isOutsideUnit := func(process string) bool {
		return strings.HasPrefix(process, c.layout.distribution().Program) ||
			process == "kubelet" && !d.units[KubeletUnit].IsLoaded()
	}
	switch {
	case c.oddity != "":
		return c.oddity
	case !plainPath.MatchString(c.agent.DataFolder):
		return fmt.Sprintf("its data folder, %q, is not a plain absolute path", c.agent.DataFolder)
	case !plainPath.MatchString(c.agent.Program):
		return fmt.Sprintf("its program, %q, is not a plain absolute path", c.agent.Program)
	case c.kubelet.File("kubeconfig") != c.agent.Kubeconfig:
		return "its kubelet has another kubeconfig than " + c.agent.Kubeconfig
	case c.agent.Containerd.Exists() && !c.unit.StopsAlone():
		return c.unit.Name + " lacks KillMode=process, so its containers would get no time to stop"
	case slices.Contains(d.processes, "kube-apiserver"):
		return "an API server runs there too"
	case !c.runs() && slices.ContainsFunc(d.processes, isOutsideUnit):
		return "outside its unit, " + c.unit.Name
	}
	return ""
}

// checkAgentsFiles refuses a configuration that does not lead to the files, as when it was edited after the start.
func (d *discovery) checkAgentsFiles(ctx context.Context, c candidate) error {
	var expected []string
	if c.unit.IsActive() {
		expected = append(expected, c.agent.Kubeconfig, d.Paths.KubeletRoot+"/pods")
	}
	if containerd := c.agent.Containerd; containerd.Exists() {
		hasRun, err := d.hasAny(ctx, containerd.Tasks(), containerd.CRIFolders()[1])
		if err != nil {
			return err
		}
		if hasRun || c.unit.IsActive() {
			ctr := strings.Fields(containerd.Ctr)[0]
			expected = append(expected, containerd.Programs+"/containerd", ctr, containerd.Config, containerd.Root)
		}
	}
	present, err := d.conn.List(ctx, remote.ListExisting.With(expected...))
	for _, file := range expected {
		if !slices.Contains(present, file) {
			d.refuse(c, "lacks "+file+", which "+c.unit.Name+" and its configuration lead to")
			break
		}
	}
	return err
}

// Kept gives what an agent may have on its machine, and a teardown leaves.
func Kept(agent state.Agent) []model.Kept {
	if l, known := layoutOf(agent); known {
		return l.kept(agent)
	}
	return nil
}

// Uninstaller is a distribution's own way to remove itself, which a teardown never runs.
type Uninstaller struct {
	// Command is for root on the machine, and runs the Program.
	Command, Program string
	// Erases are the folders that it deletes with all that they hold.
	Erases []string
}

// UninstallerOf gives the zero Uninstaller for a machine that has no agent.
func UninstallerOf(agent state.Agent, paths state.Paths) Uninstaller {
	if l, known := layoutOf(agent); known {
		return l.uninstaller(agent, paths)
	}
	return Uninstaller{}
}
