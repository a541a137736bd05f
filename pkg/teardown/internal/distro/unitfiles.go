package distro

import (
	"context"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

var (
	// configFlags name YAML files, which may name further files.
	configFlags = strings.Fields(`config kubeconfig bootstrap-kubeconfig
		authentication-kubeconfig authorization-kubeconfig`)
	// credentialFlags name the rest of a cluster's own files. Logs and audit policies are not among them.
	credentialFlags = strings.Fields(`client-ca-file tls-cert-file tls-private-key-file encryption-provider-config
		token-auth-file root-ca-file kubelet-certificate-authority kubelet-client-certificate kubelet-client-key
		service-account-key-file service-account-signing-key-file service-account-private-key-file
		cluster-signing-cert-file cluster-signing-key-file requestheader-client-ca-file
		proxy-client-cert-file proxy-client-key-file
		cert-file key-file trusted-ca-file peer-cert-file peer-key-file peer-trusted-ca-file`)
	etcdClientFlags = []string{"etcd-cafile", "etcd-certfile", "etcd-keyfile"}
	// credentialFields are their like in a configuration file or a kubeconfig.
	credentialFields = strings.Fields(`tlsCertFile tlsPrivateKeyFile clientCAFile
		certificate-authority client-certificate client-key`)
)

// readUnitFiles records the files that the plain units name, and those that these name in turn.
func (d *discovery) readUnitFiles(ctx context.Context) error {
	if len(d.Parts.Units) == 0 {
		return nil
	}
	named := d.namedBy(credentialFlags)
	if d.Parts.EtcdData != "" {
		named = append(named, d.namedBy(etcdClientFlags)...)
	}
	configs := d.namedBy(configFlags)
	for i := 0; i < len(configs); i++ {
		file := configs[i]
		if slices.Contains(configs[:i], file) {
			continue
		}
		content, err := d.conn.Do(ctx, remote.ReadFiles.With(file))
		if err != nil {
			return err
		}
		var document yaml.Node
		_ = yaml.Unmarshal([]byte(content), &document) // one that is damaged names nothing, so less is deleted
		configs = append(configs, pathsIn(&document, file, "kubeconfig")...)
		named = append(named, pathsIn(&document, file, credentialFields...)...)
	}

	named = slices.Compact(slices.Sorted(slices.Values(append(named, configs...))))
	present, err := d.conn.List(ctx, remote.ListRegularFiles.With(named...))
	for _, file := range present {
		if state.IsOwnFile(file) {
			d.Parts.Files = append(d.Parts.Files, file)
		} else {
			d.Shared = append(d.Shared, file)
		}
	}
	return err
}

func (d *discovery) namedBy(flags []string) []string {
	var named []string
	for _, unit := range d.Parts.Units {
		for _, flag := range flags {
			if file := d.units[unit].File(flag); file != "" {
				named = append(named, file)
			}
		}
	}
	return named
}

// pathsIn gives the paths that these fields name, at any depth of a file.
func pathsIn(node *yaml.Node, file string, fields ...string) []string {
	var paths []string
	for i, child := range node.Content {
		isValue := node.Kind == yaml.MappingNode && i%2 == 1
		if isValue && child.Value != "" && slices.Contains(fields, node.Content[i-1].Value) {
			paths = append(paths, beside(file, child.Value))
		}
		paths = append(paths, pathsIn(child, file, fields...)...)
	}
	return paths
}
