package journal

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Node says that this workstation has cleaned a Node's machine, and was about to delete the Node.
// It lets a second run tell a Node that is done from a typo.
type Node struct {
	header
	Node    string            `json:"node"`
	NodeUID string            `json:"nodeUID"`
	Labels  map[string]string `json:"labels"`
	Taints  []corev1.Taint    `json:"taints,omitempty"`
	Time    time.Time         `json:"time"`
}

// Nodes are one cluster's, by name.
type Nodes map[string]Node

func nodesFolder(cluster string) string { return filepath.Join("teardowns", fileName(cluster)) }

// ReadNodes takes kube-system's UID.
func ReadNodes(cluster string) Nodes {
	found := Nodes{}
	for _, record := range load[Node](nodesFolder(cluster)) {
		if record.Cluster == cluster {
			found[record.Node] = record
		}
	}
	return found
}

// Matching gives the names of those whose labels the selector chooses.
func (n Nodes) Matching(selector labels.Selector) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(n)), func(name string) bool {
		return !selector.Matches(labels.Set(n[name].Labels))
	})
}

// WriteNode records a node's teardown.
func WriteNode(cluster string, node *corev1.Node) error {
	record := Node{
		header: header{version, cluster}, Node: node.Name, NodeUID: string(node.UID),
		Labels: node.Labels, Taints: node.Spec.Taints, Time: time.Now().UTC(),
	}
	return store(nodesFolder(cluster), node.Name, record)
}

// CheckNodesWritable says why WriteNode would fail.
func CheckNodesWritable(cluster string) error { return checkWritable(nodesFolder(cluster)) }
