package teardown

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/host"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/placement"
)

// Facts are what a preflight found. They hold its connections open for Apply: close them.
type Facts struct {
	policy Policy
	// client is nil for a machine that is cleaned without its cluster.
	client kubernetes.Interface
	// clusterID is kube-system's UID, since every kubeadm cluster has the same name.
	clusterID string
	cas       []certs.Pin

	nodes []*nodeFacts
	// remaining are the cluster's other nodes.
	remaining []*corev1.Node
	usage     placement.Usage
	budgets   []*policyv1.PodDisruptionBudget
	volumes   []*corev1.PersistentVolume
	// denied are the permissions that the run needs and lacks.
	denied []string
	// unmatched is a selector that matched no Node, now or in an earlier teardown.
	unmatched string
}

// nodeFacts has no node where the Node is absent, and no machine where that is left alone.
type nodeFacts struct {
	name     string
	node     *corev1.Node
	pods     []*corev1.Pod
	tornDown time.Time
	machine  *machineFacts
}

type machineFacts struct {
	way     Way
	session *session
	// failure is why the machine could not be read in full.
	failure error
	host.Facts
	owner  host.Owner
	survey host.Survey
	keep   []string
	unsafe []string
	// cluster is what the machine's own cluster said of it, for a teardown without the cluster.
	cluster clusterAnswer
}

// Close ends the connections to the machines.
func (f *Facts) Close() {
	for _, n := range f.nodes {
		if n.machine != nil {
			n.machine.session.close()
		}
	}
}
