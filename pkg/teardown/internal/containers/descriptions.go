package containers

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// The labels that a kubelet gives each container, in any runtime.
const (
	namespaceLabel = "io.kubernetes.pod.namespace"
	podLabel       = "io.kubernetes.pod.name"
	podUIDLabel    = "io.kubernetes.pod.uid"
	containerLabel = "io.kubernetes.container.name"
)

func podIn(labels map[string]string) types.NamespacedName {
	return types.NamespacedName{Namespace: labels[namespaceLabel], Name: labels[podLabel]}
}

// spec is a part of a container's OCI specification.
type spec struct {
	Annotations map[string]string
	Mounts      []struct{ Source string }
}

func (s spec) sources() []string {
	sources := make([]string, len(s.Mounts))
	for i, mount := range s.Mounts {
		sources[i] = mount.Source
	}
	return sources
}

// decodeAll reads JSON values that follow each other.
func decodeAll[T any](output string) ([]T, error) {
	var values []T
	decoder := json.NewDecoder(strings.NewReader(output))
	for decoder.More() {
		var value T
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// pathsByPod collects the result of HostPaths.
type pathsByPod map[string][]string

// add passes over a source that is no path, such as tmpfs.
func (p pathsByPod) add(pod string, sources ...string) {
	for _, source := range sources {
		if strings.HasPrefix(source, "/") {
			p[pod] = append(p[pod], source)
		}
	}
}

func (p pathsByPod) lists() [][]string { return slices.Collect(maps.Values(p)) }
