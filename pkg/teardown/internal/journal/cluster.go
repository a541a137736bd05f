package journal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

const clustersFolder = "clusters"

// Cluster is all that a cluster's teardown needs once the API is gone. It is written when nothing
// more is wanted of the API, before the first machine stops.
type Cluster struct {
	header
	Server  Server      `json:"entrance"`
	CAs     []certs.Pin `json:"caPins"`
	Started time.Time   `json:"started"`
	// ControlPlanesBegun says that the API may have gone.
	ControlPlanesBegun bool      `json:"controlPlanesBegun"`
	Finished           time.Time `json:"finished,omitzero"`
	Backups            []string  `json:"backups"`
	// Machines are in the order that they go.
	Machines     []Machine      `json:"machines"`
	Volumes      []model.Volume `json:"volumes"`
	ExternalEtcd []string       `json:"externalEtcd"`
	// Contexts are the digests of the local contexts that were proved to be the cluster's.
	Contexts []string `json:"contexts"`
}

// Machine is one of a Cluster's.
type Machine struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// NodeUID is empty for a controller that is no Node.
	NodeUID      string `json:"nodeUID"`
	MachineID    string `json:"machineID"`
	Installed    int64  `json:"installed"`
	ControlPlane bool   `json:"controlPlane"`
	GraceSeconds int64  `json:"graceSeconds"`
	// State is untouched until the machine is done or skipped.
	State model.State `json:"state"`
	// UntilReboot is what was left on a machine that is done.
	UntilReboot []model.Item `json:"untilReboot,omitempty"`
}

// NewCluster starts the record of a teardown, now.
func NewCluster(uid string, cas []certs.Pin) Cluster {
	return Cluster{header: header{version, uid}, CAs: cas, Started: time.Now().UTC()}
}

// IsFinished says that the credentials have been retired too.
func (c Cluster) IsFinished() bool { return !c.Finished.IsZero() }

// HasWorkLeft says that a machine is neither done nor skipped.
func (c Cluster) HasWorkLeft() bool {
	return slices.ContainsFunc(c.Machines, func(m Machine) bool { return m.State == model.StateUntouched })
}

// Write replaces the record.
func (c Cluster) Write() error { return store(clustersFolder, c.Cluster, c) }

// CheckClustersWritable says why Write would fail.
func CheckClustersWritable() error { return checkWritable(clustersFolder) }

// FindCluster gives the latest that fits.
func FindCluster(fits func(Cluster) bool) (Cluster, bool) {
	isNameless := func(m Machine) bool { return m.Name == "" }
	records := slices.DeleteFunc(load[Cluster](clustersFolder), func(c Cluster) bool {
		return slices.ContainsFunc(c.Machines, isNameless) || !fits(c)
	})
	if len(records) == 0 {
		return Cluster{}, false
	}
	return slices.MaxFunc(records, func(a, b Cluster) int { return a.Started.Compare(b.Started) }), true
}

// HasLeft says whether a machine still is what this teardown did not finish, and not part of a later cluster.
// It reads the machine's Name, MachineID and Installed.
func (c Cluster) HasLeft(found Machine, cas []certs.Pin) bool {
	return certs.Overlap(c.CAs, cas) && slices.ContainsFunc(c.Machines, func(m Machine) bool {
		isIt := strings.EqualFold(m.MachineID, found.MachineID)
		if m.MachineID == "" {
			isIt = m.Name == found.Name
		}
		wasReached := !m.ControlPlane || c.ControlPlanesBegun || c.IsFinished()
		isAsItWas := found.Installed <= cmp.Or(m.Installed, c.Started.Unix())
		return isIt && wasReached && isAsItWas && m.State != model.StateDone
	})
}
