package teardown

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/host"
)

// proof is one of the things that tie a machine to a Node, in the words that say it has failed.
type proof string

const (
	proofMachineID proof = "its machine ID is not the Node's"
	proofName      proof = "its kubelet's certificate is another node's"
	proofCA        proof = "its kubelet trusts another cluster's CA"
	proofBootID    proof = "its boot ID is not the Node's: it may be a clone"
)

// disproof gives the first proof that fails, or "". One is not enough: clones share machine IDs
// and credentials, a machine that joined the next cluster keeps its boot ID, and one CA can serve
// many clusters.
func disproof(node *corev1.Node, cas []certs.Pin, machine host.Facts) proof {
	info, credentials := node.Status.NodeInfo, machine.Credentials
	switch {
	case info.MachineID == "" || !strings.EqualFold(info.MachineID, machine.MachineID):
		return proofMachineID
	case credentials.Node != "" && credentials.Node != node.Name:
		return proofName
	case len(credentials.CAs) > 0 && !(host.Owner{CAs: cas}).SharesCA(credentials.CAs):
		return proofCA
	case info.BootID != "" && info.BootID == machine.BootID:
		return ""
	case drain.IsReady(node) || !mayHaveRebooted(cas, machine):
		return proofBootID
	}
	return ""
}

// mayHaveRebooted says whether something other than the boot ID still ties the machine to the Node.
func mayHaveRebooted(cas []certs.Pin, machine host.Facts) bool {
	return machine.Resumes || machine.Credentials.Node != "" && host.Owner{CAs: cas}.SharesCA(machine.Credentials.CAs)
}
