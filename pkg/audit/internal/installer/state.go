// Package installer reads the state file of openshift-install.
//
// The file is one JSON object, with a member for each asset, named after the asset's Go type.
// A certificate asset has CertRaw, a bundle BundleRaw, and a generated file File.Data.
package installer

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// StateName is the state file's, in the folder that --dir names.
const StateName = ".openshift_install_state.json"

const (
	maxStateSize = 256 << 20
	// shortLife sets the certificates of the bootstrap, which last a day, apart from those that last years.
	shortLife = 7 * 24 * time.Hour
)

// servingAssets hold the CAs that the installer puts in auth/kubeconfig. The last is that of its first releases.
var servingAssets = []string{
	"*tls.KubeAPIServerCompleteCABundle",
	"*tls.KubeAPIServerLBCABundle",
	"*tls.KubeAPIServerLBSignerCertKey",
	"*tls.KubeCA",
}

// State is what an audit needs of the file.
type State struct {
	// Authorities sign the API server that this state would install. There are none before the installer has made them.
	Authorities []*x509.Certificate
	ShortLived  []*x509.Certificate
}

type asset struct {
	CertRaw, BundleRaw []byte
	File               struct{ Data []byte }
}

// ReadState gives fs.ErrNotExist where there is no state.
func ReadState(path string) (State, error) {
	if info, err := os.Stat(path); err != nil {
		return State{}, err
	} else if !info.Mode().IsRegular() || info.Size() > maxStateSize {
		return State{}, errors.New("it is not a regular file of a likely size")
	}
	opened, err := os.Open(path)
	if err != nil {
		return State{}, err
	}
	defer opened.Close()
	var assets map[string]json.RawMessage
	if json.NewDecoder(io.LimitReader(opened, maxStateSize)).Decode(&assets) != nil {
		return State{}, errors.New("it is not valid JSON, and may have been cut short")
	}
	var state State
	var copied []*x509.Certificate
	for name, raw := range assets {
		var a asset
		holdsCertificates := strings.HasPrefix(name, "*tls.") || strings.HasPrefix(name, "*kubeconfig.")
		if !holdsCertificates || json.Unmarshal(raw, &a) != nil {
			continue
		}
		found := certs.Parse(slices.Concat(a.CertRaw, []byte("\n"), a.BundleRaw))
		if slices.Contains(servingAssets, name) {
			state.Authorities = append(state.Authorities, found...)
		}
		if strings.Contains(name, "Admin") {
			copied = append(copied, authoritiesIn(a.File.Data)...)
		}
		for _, certificate := range found {
			life := certificate.NotAfter.Sub(certificate.NotBefore)
			if life <= shortLife && !slices.ContainsFunc(state.ShortLived, certificate.Equal) {
				state.ShortLived = append(state.ShortLived, certificate)
			}
		}
	}
	// The state's own kubeconfig comes last: where the installer reused a stale file, it is a copy of that.
	if len(state.Authorities) == 0 {
		state.Authorities = copied
	}
	for _, list := range [][]*x509.Certificate{state.Authorities, state.ShortLived} {
		slices.SortFunc(list, func(a, b *x509.Certificate) int {
			return cmp.Or(a.NotAfter.Compare(b.NotAfter), bytes.Compare(a.Raw, b.Raw))
		})
	}
	return state, nil
}

func authoritiesIn(content []byte) []*x509.Certificate {
	config, err := kubeconfig.Read(StateName, bytes.NewReader(content))
	if err != nil {
		return nil
	}
	return AuthoritiesOf(config)
}

// AuthoritiesOf gives the CAs that a kubeconfig embeds.
func AuthoritiesOf(config *kubeconfig.Config) []*x509.Certificate {
	var authorities []*x509.Certificate
	for _, name := range config.Clusters() {
		authorities = append(authorities, certs.Parse(config.Cluster(name).Cluster.CertificateAuthorityData)...)
	}
	return authorities
}
