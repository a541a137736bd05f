// Package rules holds the blockers and the proofs. Each is a pure function of just its inputs.
package rules

import (
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
)

// Mismatch says, in words, which proof a machine has failed. It is empty for one that is proved.
type Mismatch string

// The proofs that tie a machine to a Node.
const (
	OtherMachineID      Mismatch = "its machine ID is not the Node's"
	OtherName           Mismatch = "its kubelet's certificate is another node's"
	OtherKubeletCA      Mismatch = "its kubelet trusts another cluster's CA"
	OtherControlPlaneCA Mismatch = "its control plane has another cluster's CA"
	OtherBootID         Mismatch = "its boot ID is not the Node's: it may be a clone"
)

// The proofs of a machine that has no Node.
const (
	NoControlPlane Mismatch = "it runs no control plane"
	OtherCluster   Mismatch = "its API server or etcd holds another cluster"
	NoAnswer       Mismatch = "neither its API server nor its etcd answers, to say which cluster it holds"
	OtherMachine   Mismatch = "it is not the machine that the teardown began with"
	NoRecord       Mismatch = "it no longer has the record of this teardown"
	InstalledAgain Mismatch = "it has been installed again since the teardown began"
)

func isForeign(found, clusters []certs.Pin) bool {
	return len(found) > 0 && !certs.Overlap(found, clusters)
}

// ProveNode gives the first proof that the machine of a Node fails. One is not enough: clones share machine IDs
// and credentials, a machine that joined the next cluster keeps its boot ID, and one CA can serve many clusters.
func ProveNode(n inventory.Node, cas []certs.Pin) Mismatch {
	info, m := n.Object.Status.NodeInfo, n.Machine
	switch {
	// A machine may be one cluster's worker and another's controller, and a teardown would take both.
	case isForeign(m.ControlPlane.CAs, cas):
		return OtherControlPlaneCA
	case info.MachineID == "" || !strings.EqualFold(info.MachineID, m.MachineID):
		return OtherMachineID
	case m.Credentials.Node != "" && m.Credentials.Node != n.Object.Name:
		return OtherName
	case isForeign(m.Credentials.CAs, cas):
		return OtherKubeletCA
	case info.BootID != "" && info.BootID == m.BootID:
		return ""
	case drain.IsReady(n.Object) || !MayHaveRebooted(n, cas):
		return OtherBootID
	}
	return ""
}

// MayHaveRebooted says whether something other than the boot ID still ties the machine to the Node.
func MayHaveRebooted(n inventory.Node, cas []certs.Pin) bool {
	m := n.Machine
	hasOwnCredentials := m.Credentials.Node != "" && certs.Overlap(m.Credentials.CAs, cas)
	// The machine's record goes a moment before the workstation's work is done.
	wasCleaned := n.Recorded && !m.Credentials.Exist() && !m.HasControlPlane()
	return m.Resumes || hasOwnCredentials || wasCleaned
}

// ProveWithoutNode is ProveNode for a controller, and for a Node that only the record still knows. holds has, for
// each of the machine's own API server and etcd that answered, whether it has the cluster's kube-system.
func ProveWithoutNode(m inventory.Machine, cas []certs.Pin, holds []bool, recorded journal.Machine) Mismatch {
	switch {
	case isForeign(m.ControlPlane.CAs, cas):
		return OtherControlPlaneCA
	case isForeign(m.Credentials.CAs, cas):
		return OtherKubeletCA
	case slices.Contains(holds, false):
		return OtherCluster
	case len(holds) > 0:
		return ""
	case recorded.MachineID == "" && !m.HasControlPlane():
		return NoControlPlane
	case recorded.MachineID == "":
		return NoAnswer
	case !strings.EqualFold(recorded.MachineID, m.MachineID):
		return OtherMachine
	case m.Installed > recorded.Installed:
		return InstalledAgain
	case !m.Resumes:
		return NoRecord
	}
	return ""
}
