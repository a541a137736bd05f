package teardown

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

const (
	recordVersion = 1
	recordsFolder = "teardowns"
)

// record lets a second run tell a Node that it removed from a typo. docs/teardown-safety.md describes it.
type record struct {
	Version int `json:"version"`
	// Cluster is kube-system's UID.
	Cluster string            `json:"cluster"`
	Node    string            `json:"node"`
	NodeUID string            `json:"nodeUID"`
	Labels  map[string]string `json:"labels"`
	Time    time.Time         `json:"time"`
}

// records are one cluster's, by node.
type records map[string]record

// readRecords passes over a file that it cannot use: without it, an absent Node is only refused.
func readRecords(cluster string) (records, error) {
	root, err := userdir.StatePath(recordsFolder)
	if err != nil || cluster == "" {
		return nil, err
	}
	folder := filepath.Join(root, fileName(cluster))
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	found := records{}
	for _, entry := range entries {
		var r record
		if content, _ := os.ReadFile(filepath.Join(folder, entry.Name())); json.Unmarshal(content, &r) == nil && r.Version == recordVersion && r.Cluster == cluster {
			found[r.Node] = r
		}
	}
	return found, nil
}

func (r records) matching(selector labels.Selector) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(name string) bool { return !selector.Matches(labels.Set(r[name].Labels)) })
}

func writeRecord(cluster string, node *corev1.Node) error {
	folder, err := userdir.State(filepath.Join(recordsFolder, fileName(cluster)))
	if err != nil {
		return err
	}
	content, err := json.MarshalIndent(record{recordVersion, cluster, node.Name, string(node.UID), node.Labels, time.Now().UTC()}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, fileName(node.Name)+".json"), append(content, '\n'), 0o600)
}

// fileName keeps a name from the server inside its folder.
func fileName(name string) string {
	if escaped := url.QueryEscape(name); filepath.IsLocal(escaped) {
		return escaped
	}
	return "_"
}
