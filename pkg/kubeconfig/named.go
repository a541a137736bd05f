package kubeconfig

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
)

// CheckFiles fails if the target's CA, certificate, key or token is named as a device, a pipe or a
// file of over 16 MiB, which client-go would read without end. A flag may name a pipe, as in <(...).
func (t *Target) CheckFiles() error {
	type setting struct{ name, path string }
	settings := []setting{{"certificate-authority", t.Cluster.CertificateAuthority}}
	if t.User != nil {
		settings = append(settings,
			setting{"client-certificate", t.User.ClientCertificate},
			setting{"client-key", t.User.ClientKey},
			setting{"tokenFile", t.User.TokenFile})
	}
	for _, flag := range []setting{
		{"--certificate-authority", t.overrides.ClusterInfo.CertificateAuthority},
		{"--client-certificate", t.overrides.AuthInfo.ClientCertificate},
		{"--client-key", t.overrides.AuthInfo.ClientKey},
		{"tokenFile", t.overrides.AuthInfo.TokenFile},
	} {
		if !isPipe(flag.path) {
			settings = append(settings, flag)
		}
	}
	for _, s := range settings {
		err := namedfile.Check(s.path)
		if err != nil {
			return fmt.Errorf("%s names %s, which cannot be read: %w", s.name, s.path, err)
		}
	}
	return nil
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}
