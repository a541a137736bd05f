package kubeconfig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

const (
	bastionExtension = "belay/bastion"
	bastionVersion   = 1
)

// Bastion is what `kubectl bastion set` saves with a cluster. It is text from a file: parse Via
// before any use.
type Bastion struct {
	Version int    `json:"version"`
	Via     string `json:"via"`
	Mode    string `json:"mode,omitempty"`
}

// ErrNewerBastion means that a later release saved the bastion, in a form that this one does not know.
var ErrNewerBastion = errors.New("it was saved by a newer release of Belay")

// SavedBastion gives the zero Bastion where the cluster has none.
func SavedBastion(cluster *clientcmdapi.Cluster) (Bastion, error) {
	extension, saved := cluster.Extensions[bastionExtension]
	if !saved {
		return Bastion{}, nil
	}
	var bastion Bastion
	var err error
	if raw, ok := extension.(*runtime.Unknown); ok {
		err = json.Unmarshal(raw.Raw, &bastion)
	}
	switch {
	case bastion.Version > bastionVersion:
		return Bastion{}, ErrNewerBastion
	case err != nil || bastion.Version != bastionVersion || bastion.Via == "":
		return Bastion{}, fmt.Errorf("its %s extension is not {version: %d, via: DEST}", bastionExtension,
			bastionVersion)
	}
	return bastion, nil
}

// MarkDirect saves with a cluster in memory that it has no bastion.
func MarkDirect(cluster *clientcmdapi.Cluster) {
	if cluster.Extensions == nil {
		cluster.Extensions = map[string]runtime.Object{}
	}
	raw := fmt.Appendf(nil, `{"version":%d,"via":"none"}`, bastionVersion)
	cluster.Extensions[bastionExtension] = &runtime.Unknown{Raw: raw}
}

// Siblings gives the other contexts of the target's files, by name, without those whose cluster is missing.
func (t *Target) Siblings() []*Target {
	var siblings []*Target
	for _, name := range t.config.Contexts() {
		sibling, err := t.config.Select(clientcmd.ConfigOverrides{CurrentContext: name})
		if err == nil && name != "" && name != t.Name {
			siblings = append(siblings, sibling)
		}
	}
	return siblings
}

func bastionPath(cluster string) []yamledit.Step {
	return KindCluster.path(cluster, yamledit.Key("extensions"), yamledit.Item(bastionExtension))
}

// SetBastion saves via with the named cluster of the file. With an empty mode, a saved one stays.
func SetBastion(ctx context.Context, path, cluster, via, mode string) (Edit, error) {
	field := func(name string) []yamledit.Step {
		return slices.Concat(bastionPath(cluster), []yamledit.Step{yamledit.Key("extension"), yamledit.Key(name)})
	}
	return edit(ctx, path, "bastion set", func(f *file, document *yamledit.Document) (*yamledit.Document, error) {
		if !f.defines(KindCluster, cluster) {
			return nil, &MissingError{KindCluster, cluster}
		}
		saved, err := SavedBastion(f.config.Clusters[cluster])
		switch {
		case errors.Is(err, ErrNewerBastion):
			return nil, fmt.Errorf("the bastion of cluster %q stays: %w", cluster, err)
		case saved.Version == 0:
			document, err = yamledit.Set(document, field("version"), bastionVersion)
		}
		if err == nil && saved.Via != via {
			document, err = yamledit.Set(document, field("via"), via)
		}
		if err == nil && mode != "" && saved.Mode != mode {
			document, err = yamledit.Set(document, field("mode"), mode)
		}
		return document, err
	})
}

// UnsetBastion removes the bastion that is saved with the named cluster of the file, if any.
func UnsetBastion(ctx context.Context, path, cluster string) (Edit, error) {
	return edit(ctx, path, "bastion unset", func(f *file, document *yamledit.Document) (*yamledit.Document, error) {
		if !f.defines(KindCluster, cluster) {
			return nil, &MissingError{KindCluster, cluster}
		}
		if _, saved := f.config.Clusters[cluster].Extensions[bastionExtension]; !saved {
			return document, nil
		}
		return yamledit.Remove(document, bastionPath(cluster))
	})
}
