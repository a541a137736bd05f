package audit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Trust is where a repair may take a CA from. The zero value allows no more than the mending of forms.
type Trust struct {
	// Fresh gives a kubeconfig that is known to be good, for the cluster of a target.
	Fresh func(context.Context, *kubeconfig.Target) (*kubeconfig.Config, error)
	// Remote says that Fresh's file is from another machine, so the paths in it must not be read here.
	Remote bool
	// AllowIdentityChange lets a repair take a credential with another name, or with more groups.
	AllowIdentityChange bool

	pin certs.Pin
}

// TrustPin takes the live CA where it has this pin, in kubeadm's form.
func TrustPin(text string) (Trust, error) {
	pin, valid := certs.ParsePin(text)
	if !valid {
		return Trust{}, errors.New("a pin is sha256: and 64 hex digits")
	}
	return Trust{pin: pin}, nil
}

func (t Trust) isEmpty() bool { return t.Fresh == nil && t.pin == "" }

// offer is a CA, and perhaps the credential that goes with it.
type offer struct {
	// ca is empty for a server that the system's roots vouch for.
	ca               []byte
	certificate, key []byte
	token            string
}

func (t Trust) offers(ctx context.Context, c *check) ([]offer, error) {
	if t.pin != "" {
		return t.pinned(ctx, c)
	}
	fresh, err := t.Fresh(ctx, c.target)
	if err != nil {
		return nil, err
	}
	var offers []offer
	for _, name := range likeliestFirst(fresh, c.target) {
		overrides := c.options.Overrides
		overrides.CurrentContext = name
		source, err := fresh.Select(overrides)
		if err != nil || source.Cluster.InsecureSkipTLSVerify {
			continue
		}
		o := offer{ca: t.content(source.Cluster.CertificateAuthorityData, source.Cluster.CertificateAuthority)}
		// The system's roots vouch for half the world, so without a CA only the address ties the two together.
		if len(o.ca) == 0 && (source.Cluster.CertificateAuthority != "" || source.Address() != c.target.Address()) {
			continue
		}
		// A plugin is never copied: it would be a command from another file.
		if user := source.User; user != nil {
			o.certificate, o.key = t.content(user.ClientCertificateData, user.ClientCertificate), t.content(user.ClientKeyData, user.ClientKey)
			o.token = strings.TrimSpace(string(t.content([]byte(user.Token), user.TokenFile)))
		}
		offers = append(offers, o)
	}
	if len(offers) == 0 {
		return nil, errors.New("the fresh kubeconfig has no context with a CA to take")
	}
	return offers, nil
}

func likeliestFirst(fresh *kubeconfig.Config, target *kubeconfig.Target) []string {
	rank := func(name string) int {
		return slices.Index([]bool{
			name == target.Name, fresh.Uses(name, kubeconfig.KindUser) == target.Context.AuthInfo, name == fresh.CurrentContext(), true,
		}, true)
	}
	names := fresh.Contexts()
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return names
}

func (t Trust) content(embedded []byte, path string) []byte {
	if len(embedded) > 0 || t.Remote {
		return embedded
	}
	content, _ := namedfile.Read(path) // the proof fails without it
	return content
}

func (t Trust) pinned(ctx context.Context, c *check) ([]offer, error) {
	// The check may have stopped at a CA that it could not read, before it had a server to ask.
	asker, err := c.anonymous()
	if err == nil {
		err = asker.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	claims := asker.server.Claims(ctx)
	if len(claims.Presented) == 0 {
		return nil, errors.New("the server showed no certificate")
	}
	var offers []offer
	for _, live := range slices.Concat(claims.Published, claims.Presented) {
		if certs.PinOf(live) == t.pin {
			offers = append(offers, offer{ca: certs.Encode(live)})
		}
	}
	if len(offers) > 0 {
		return offers, nil
	}
	// The live pin is shown short: to copy it from here would be to trust the server's word for itself.
	if live := findAuthority(claims.Presented, slices.Concat(claims.Presented[1:], claims.Published)); live != nil {
		return nil, fmt.Errorf("the live CA is %s, which does not match the pin %s", certs.PinOf(live).Short(), t.pin.Short())
	}
	return nil, fmt.Errorf("the server neither presents nor publishes a CA to match the pin %s", t.pin.Short())
}

// trustIn gives the mending that puts the CA in place, or none where it is there already.
func (o offer) trustIn(target *kubeconfig.Target) []mending {
	present := Trust{}.content(target.Cluster.CertificateAuthorityData, target.Cluster.CertificateAuthority)
	if len(o.ca) > 0 && bytes.Equal(present, o.ca) && !target.Cluster.InsecureSkipTLSVerify {
		return nil
	}
	what := "drop the CA, and trust this machine's roots"
	if authorities := certs.Parse(o.ca); len(authorities) > 0 {
		what = "take the CA " + certs.PinOf(authorities[0]).Short()
	}
	return []mending{{kubeconfig.KindCluster, what, []kubeconfig.FieldEdit{
		embed("certificate-authority", o.ca), {Field: "certificate-authority"}, {Field: "insecure-skip-tls-verify"},
	}}}
}

// credential gives nil where the offer has none.
func (o offer) credential() []mending {
	what := "take the token"
	if owner := o.owner(); owner != nil {
		what = fmt.Sprintf("take the client certificate of %q, and its key", owner.Subject.CommonName)
	} else if o.token == "" {
		return nil
	}
	edits := []kubeconfig.FieldEdit{embed("client-certificate", o.certificate), embed("client-key", o.key), {Field: "token", Value: o.token}}
	for _, field := range []string{"client-certificate", "client-key", "tokenFile", "username", "password"} {
		edits = append(edits, kubeconfig.FieldEdit{Field: field})
	}
	return []mending{{kubeconfig.KindUser, what, edits}}
}

func (o offer) owner() *x509.Certificate {
	if chain := certs.Parse(o.certificate); len(chain) > 0 {
		return chain[0]
	}
	return nil
}
