package kubeconfig

import (
	"context"
	"errors"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// SetBastionMode saves a mode beside the bastion that the named cluster of the file already has.
func SetBastionMode(ctx context.Context, path, cluster, mode string) (Edit, error) {
	return edit(ctx, path, "bastion set --mode", func(f *file, document *yamledit.Document) (*yamledit.Document, error) {
		if !f.defines(KindCluster, cluster) {
			return nil, &MissingError{KindCluster, cluster}
		}
		switch saved, err := SavedBastion(f.config.Clusters[cluster]); {
		case err != nil:
			return nil, err
		case saved.Via == "":
			return nil, errors.New("the cluster has no saved bastion")
		case saved.Mode == mode:
			return document, nil
		}
		return yamledit.Set(document, slices.Concat(bastionPath(cluster), []yamledit.Step{yamledit.Key("extension"), yamledit.Key("mode")}), mode)
	})
}
