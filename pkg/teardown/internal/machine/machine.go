// Package machine reads a node's machine and cleans it. Every action is idempotent, and reads the
// machine again before and after it acts.
package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/network"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// Machine is root on one. It is for one goroutine at a time, and Inspect comes before all else.
type Machine struct {
	conn    *remote.Conn
	runtime containers.Runtime
	// record is what the actions go by.
	record Record
	// notes are those of the last Inspect.
	notes []string
	// mayUseMemory lets the record lie in memory while the disk is full, and inMemory says that it does.
	mayUseMemory, inMemory bool
}

// New takes over the connection.
func New(conn *remote.Conn) *Machine { return &Machine{conn: conn} }

// Close ends the connection, and the claim.
func (m *Machine) Close() { m.conn.Close() }

// Ping fails if the connection is lost or, once the machine is claimed, the claim.
func (m *Machine) Ping(ctx context.Context) error {
	_, err := m.conn.Do(ctx, remote.PrintKernel.With())
	return err
}

// Facts are what a machine says of itself. Its Paths and Parts are those of an unfinished teardown, if it resumes one.
type Facts struct {
	distro.Installation
	MachineID, BootID string
	// Name is the one that its kubelet would register.
	Name      string
	Addresses []string
	Owner     Owner
	// Resumes says that a teardown of this same node was started here, and did not finish.
	Resumes bool
	// Installed is when its cluster's credentials were put there, in Unix seconds, or 0 if they are
	// gone. It tells a new cluster from the last one, even if both have the same CA.
	Installed int64
	// Secret is etcd data or a CA key that is on the machine, and may be the last copy.
	Secret string
	// Lacks are what it would need to start from a backup, and the machine no longer has.
	Lacks []string
}

// CAs are those that the kubelet or the API server trusts.
func (f Facts) CAs() []certs.Pin { return slices.Concat(f.Credentials.CAs, f.ControlPlane.CAs) }

// HasControlPlane is true of what is left of one, too.
func (f Facts) HasControlPlane() bool { return f.Parts.ControlPlane != "" }

// RunsControlPlaneUnits says that its control plane is systemd's to stop.
func (f Facts) RunsControlPlaneUnits() bool { return distro.TraitsOf(f.Parts).RunsAsUnits }

// NeedsCrictl says that its runtime is not containerd.
func (f Facts) NeedsCrictl() bool { return needsCrictl(f.Paths) }

// needsCrictl is false where no socket is known.
func needsCrictl(paths state.Paths) bool {
	return paths.Socket != "" && !containers.IsContainerd(paths.Socket)
}

// HasWorkingKubelet says that one runs, and has not lost its credentials.
func (f Facts) HasWorkingKubelet() bool { return f.KubeletActive && f.Credentials.Server != "" }

// Inspect only reads. owner is the node that the machine should be, and is zero where no cluster can say.
// What an earlier Inspect has found to be data stays on the keep-list.
func (m *Machine) Inspect(ctx context.Context, owner Owner) (Facts, error) {
	var facts Facts
	var err error
	facts.Unsupported, err = distro.Obstacle(ctx, m.conn)
	if err != nil || facts.Unsupported != "" {
		return facts, err
	}
	if err := m.readIdentity(ctx, &facts); err != nil {
		return facts, err
	}
	earlier, err := m.readRecord(ctx)
	if unusable, isUnusable := errors.AsType[unusableRecord](err); isUnusable {
		facts.Unsupported = unusable.Error()
		return facts, nil
	}
	if err != nil {
		return facts, err
	}
	facts.Installation, err = distro.Discover(ctx, m.conn, owner.isUnknown())
	if err != nil {
		return facts, err
	}
	m.notes = facts.Notes
	facts.Name = strings.ToLower(cmp.Or(facts.NameOverride, facts.Name))
	cniFolder, err := containers.At(m.conn, facts.Paths.Socket, facts.Parts.Agent).CNIFolder(ctx)
	if err != nil {
		return facts, err
	}
	facts.Paths.CNIConfig = cmp.Or(cniFolder, facts.Paths.CNIConfig)

	planned := m.record.Keep
	m.record, facts.Resumes = newRecord(facts, owner, earlier)
	m.record.keepToo(planned)
	facts.Owner = m.record.Owner
	facts.Paths = m.record.Paths
	facts.Parts = m.record.Parts
	if odd := m.record.oddPath(); odd != "" && facts.Unsupported == "" {
		facts.Unsupported = fmt.Sprintf("its state in %s is not in a plain absolute folder", odd)
	}
	if facts.Unsupported != "" {
		return facts, nil
	}
	if err := m.openRuntime(ctx, &facts); err != nil || facts.Unsupported != "" {
		return facts, err
	}
	if err := m.readSecrets(ctx, &facts); err != nil {
		return facts, err
	}
	return facts, m.identifyNetwork(ctx, facts)
}

var interfaceAddress = regexp.MustCompile(`(?m)^\d+: (\S+)\s+inet6? ([^ /]+)`)

func (m *Machine) readIdentity(ctx context.Context, facts *Facts) error {
	var machineID, bootID, name, addresses string
	err := m.conn.Ask(ctx,
		remote.ReadFiles.With(machineIDFile).Into(&machineID),
		remote.ReadFiles.With(bootIDFile).Into(&bootID),
		remote.ReadFiles.With("/proc/sys/kernel/hostname").Into(&name),
		remote.ListAddresses.With().Into(&addresses))
	facts.MachineID = strings.TrimSpace(machineID)
	facts.BootID = strings.TrimSpace(bootID)
	facts.Name = strings.TrimSpace(name)
	for _, match := range interfaceAddress.FindAllStringSubmatch(addresses, -1) {
		if !network.HoldsSharedAddresses(match[1]) {
			facts.Addresses = append(facts.Addresses, match[2])
		}
	}
	return err
}

// openRuntime comes after the record, whose socket may be the one that counts.
func (m *Machine) openRuntime(ctx context.Context, facts *Facts) error {
	m.runtime = containers.At(m.conn, facts.Paths.Socket, facts.Parts.Agent)
	if !facts.NeedsCrictl() {
		return nil
	}
	installed, err := m.conn.Do(ctx, remote.ListPrograms.With("crictl"))
	if err == nil && installed == "" {
		const lacks = "its container runtime, at %s, is not containerd, and it lacks crictl"
		facts.Unsupported = fmt.Sprintf(lacks, facts.Paths.Socket)
	}
	return err
}

// readSecrets goes by the record, since the manifests may be gone before the data is.
func (m *Machine) readSecrets(ctx context.Context, facts *Facts) error {
	traits := distro.TraitsOf(facts.Parts)
	secrets := append([]string{facts.ControlPlane.CAKey}, traits.CAKeys...)
	if facts.Parts.EtcdData != "" {
		secrets = slices.Insert(secrets, 0, facts.Parts.EtcdData+"/member")
	}
	essential := facts.Essential()
	servingKey := facts.ControlPlane.APIServer.File("tls-private-key-file")
	credentials := []string{distro.KubeletKubeconfig(facts.Parts), servingKey}
	var presentSecrets, presentEssential, times string
	err := m.conn.Ask(ctx,
		remote.ListExisting.With(secrets...).Into(&presentSecrets),
		remote.ListExisting.With(essential...).Into(&presentEssential),
		remote.PrintChangeTimes.With(credentials...).Into(&times))
	facts.Secret = cmp.Or(remote.Entries(presentSecrets)...)
	for text := range strings.FieldsSeq(times) {
		seconds, _ := strconv.ParseInt(text, 10, 64)
		facts.Installed = max(facts.Installed, seconds)
	}
	facts.Lacks = slices.DeleteFunc(essential, func(file string) bool {
		return slices.Contains(remote.Entries(presentEssential), file)
	})
	if facts.HasControlPlane() && !facts.ControlPlane.APIServer.Exists() && len(facts.Lacks) == 0 {
		facts.Lacks = []string{"an API server"}
	}
	return err
}

// Claim takes the machine from any other run, provided that it has no credential but the proved ones.
// mayUseMemory lets the record lie in memory for as long as the disk is full. Without it, Claim makes sure
// that the disk takes a write, and gives a *WriteError if it does not.
func (m *Machine) Claim(ctx context.Context, proved remote.Stamps, mayUseMemory bool) error {
	if err := m.conn.Claim(ctx, proved); err != nil {
		return err
	}
	m.mayUseMemory = mayUseMemory
	if mayUseMemory {
		return nil
	}
	return m.write(ctx, remote.TryWrite.With(RecordFolder, strconv.Itoa(recordRoom)))
}

// Through gives the same machine, with the same record and claim, through a second connection.
func (m *Machine) Through(conn *remote.Conn) *Machine {
	conn.ShareClaim(m.conn)
	return m.on(conn)
}

func (m *Machine) on(conn *remote.Conn) *Machine {
	second := *m
	second.conn = conn
	second.runtime = containers.At(conn, m.record.Paths.Socket, m.record.Parts.Agent)
	return &second
}

// KubeletLogin gives the kubelet's own way into its cluster.
func (m *Machine) KubeletLogin(ctx context.Context) (*rest.Config, error) {
	return distro.KubeletLogin(ctx, m.conn, m.record.Parts)
}

// ClusterEndpoint is the server of a control plane's administrator, or "".
func (m *Machine) ClusterEndpoint(ctx context.Context) string {
	return distro.ClusterEndpoint(ctx, m.conn)
}

// Resolve gives the addresses of a name as the machine sees it, or none.
func (m *Machine) Resolve(ctx context.Context, name string) []string {
	addresses, _ := m.conn.Do(ctx, remote.ResolveName.With(name)) // it is only evidence
	return strings.Fields(addresses)
}
