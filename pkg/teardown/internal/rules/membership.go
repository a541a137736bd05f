package rules

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-belay/belay/internal/cause"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// Standing is what is known of a machine's place in its cluster.
type Standing int

// The standings. Those from InDoubt on block.
const (
	// Silent is a cluster that does not answer, as one that was destroyed, or that there is no way to ask.
	Silent Standing = iota
	Unlisted
	InDoubt
	Listed
)

// Membership is a Standing in words, which complete "a node of".
type Membership struct {
	Standing    Standing
	Words, Hint string
}

// Reply is what came of asking a server for a Node.
type Reply struct {
	// Cluster names it, as in "the cluster at https://cp1:6443".
	Cluster, Node string
	Err           error
	// Answered says that the server has shown a certificate of the machine's CA, valid or not.
	Answered bool
}

// JudgeReply lets a silent cluster pass, since that is what a destroyed one is, but not one that answers in doubt.
func JudgeReply(r Reply) Membership {
	useNode := "kubectl teardown node " + r.Node
	failure, _ := errors.AsType[*sshclient.Error](r.Err)
	status, hasStatus := errors.AsType[*apierrors.StatusError](r.Err)
	switch {
	case r.Err == nil:
		return Membership{Listed, r.Cluster + ", which still lists it", useNode}
	case apierrors.IsNotFound(r.Err):
		return Membership{Standing: Unlisted, Words: r.Cluster + ", which no longer lists it"}
	case failure != nil && failure.Failure == sshclient.ForwardingRefused:
		return Membership{InDoubt, r.Cluster + ", which cannot be asked, because the machine's sshd forbids forwarding",
			useNode + "; or, if that cluster is gone, remove the kubelet's kubeconfig on the machine"}
	case hasStatus && !apierrors.IsUnauthorized(r.Err) && !apierrors.IsForbidden(r.Err):
		words := fmt.Sprintf("%s, which answers with an error (HTTP %d)", r.Cluster, status.ErrStatus.Code)
		return Membership{InDoubt, words,
			"once it has recovered: " + useNode}
	case hasStatus || r.Answered:
		words := fmt.Sprintf("%s, which answers, but cannot be asked (%v)", r.Cluster, cause.Root(r.Err))
		return Membership{InDoubt, words,
			"give a kubeconfig that may get its Nodes, with --kubeconfig FILE; " +
				"or, if the whole cluster is to go, stop its API servers first"}
	}
	return Membership{Words: fmt.Sprintf("%s, which is gone, rebuilt or only down (%v)", r.Cluster, cause.Root(r.Err))}
}

// EtcdState is what a machine's own member says.
type EtcdState struct {
	Healthy bool
	// Members is 0 where it could not list them.
	Members int
	// Err is why it could not be asked.
	Err error
}

// JudgeControlPlane sees what no kubelet can: a controller that serves, and a member that others still count on.
// It gives the zero Membership if there is neither.
func JudgeControlPlane(m inventory.Machine, etcd EtcdState) Membership {
	plane := m.ControlPlane
	switch {
	case plane.APIServerActive && (etcd.Healthy || !plane.Etcd.Exists()):
		return Membership{InDoubt, "a cluster whose API it still serves",
			"kubectl teardown cluster --ssh-host " + m.Dest +
				"; or, to clean it alone, first stop its kube-apiserver and remove its etcd member"}
	case plane.EtcdActive && etcd.Err != nil:
		return Membership{InDoubt, fmt.Sprintf("a cluster whose etcd runs here, and cannot be asked (%v)", etcd.Err),
			"if that cluster is gone, stop etcd on the machine first"}
	case etcd.Healthy && etcd.Members != 1:
		return Membership{InDoubt, "a cluster whose etcd is healthy, and counts on this member",
			"remove its member with etcdctl first; or, if the whole cluster is to go, stop etcd on the machine"}
	}
	return Membership{}
}

// ClusterAlive refuses to clean a machine alone while its cluster may still count on it.
func ClusterAlive(n inventory.Node, membership Membership) []model.Blocker {
	if membership.Standing < InDoubt {
		return nil
	}
	dest := n.Machine.Dest
	message := fmt.Sprintf("%s is the node %s of %s", dest, n.Name, membership.Words)
	return one(model.ClusterAlive, n.Name, dest, message, membership.Hint)
}
