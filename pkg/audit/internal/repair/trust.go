package repair

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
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
	// isUnchecked is for the proof of a context that has insecure-skip-tls-verify, and keeps it.
	isUnchecked bool
	// serverName, if it is set, is verified in place of the context's own.
	serverName string
}

// offers gives at least one, or an error.
func (t Trust) offers(ctx context.Context, surveyor *survey.Surveyor, target *kubeconfig.Target) ([]offer, error) {
	if t.pin != "" {
		claims, err := surveyor.Claims(ctx, target)
		if err != nil {
			return nil, err
		}
		return t.pinned(claims)
	}
	fresh, err := t.Fresh(ctx, target)
	if err != nil {
		return nil, err
	}
	var offers []offer
	for _, name := range likeliestFirst(fresh, target) {
		overrides := surveyor.Options.Overrides
		overrides.CurrentContext = name
		source, err := fresh.Select(overrides)
		if err != nil || source.Cluster.InsecureSkipTLSVerify {
			continue
		}
		o := t.offerOf(source)
		// The system's roots vouch for half the world, so without a CA only the address ties the two together.
		usesSystemRoots := source.Cluster.CertificateAuthority == "" && source.Address() == target.Address()
		if len(o.ca) > 0 || usesSystemRoots {
			offers = append(offers, o)
		}
	}
	if len(offers) == 0 {
		return nil, errors.New("the fresh kubeconfig has no context with a CA to take")
	}
	return offers, nil
}

func likeliestFirst(fresh *kubeconfig.Config, target *kubeconfig.Target) []string {
	rank := func(name string) int {
		switch {
		case name == target.Name:
			return 0
		case fresh.Uses(name, kubeconfig.KindUser) == target.Context.AuthInfo:
			return 1
		case name == fresh.CurrentContext():
			return 2
		}
		return 3
	}
	names := fresh.Contexts()
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return names
}

// offerOf never copies a plugin: it would be a command from another file.
func (t Trust) offerOf(source *kubeconfig.Target) offer {
	o := offer{ca: t.content(source.Cluster.CertificateAuthorityData, source.Cluster.CertificateAuthority)}
	user := source.User
	if user != nil {
		o.certificate = t.content(user.ClientCertificateData, user.ClientCertificate)
		o.key = t.content(user.ClientKeyData, user.ClientKey)
		o.token = strings.TrimSpace(string(t.content([]byte(user.Token), user.TokenFile)))
	}
	return o
}

func (t Trust) content(embedded []byte, path string) []byte {
	if t.Remote {
		return embedded
	}
	return namedfile.Content(embedded, path)
}

func (t Trust) pinned(claims probe.Claims) ([]offer, error) {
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
	live := tlsfault.LiveCA(claims.Presented, claims.Published, time.Now())
	if live == nil {
		return nil, fmt.Errorf("the server neither presents nor publishes a CA to match the pin %s", t.pin.Short())
	}
	// The live pin is shown short: to copy it from here would be to trust the server's word for itself.
	livePin := certs.PinOf(live).Short()
	return nil, fmt.Errorf("the live CA is %s, which does not match the pin %s", livePin, t.pin.Short())
}

// caChanges puts the CA in place, unless it is there already.
func (o offer) caChanges(e *evidence.Context) []mend.Change {
	cluster := e.Target.Cluster
	present := e.Content(cluster.CertificateAuthorityData, cluster.CertificateAuthority)
	if len(o.ca) > 0 && bytes.Equal(present, o.ca) && !cluster.InsecureSkipTLSVerify {
		return nil
	}
	what := "drop the CA, and trust this machine's roots"
	pins := certs.Pins(o.ca)
	if len(pins) > 0 {
		what = "take the CA " + pins[0].Short()
	}
	return mend.One(kubeconfig.KindCluster, what,
		mend.Embed("certificate-authority", o.ca),
		mend.Remove("certificate-authority"),
		mend.Remove("insecure-skip-tls-verify"))
}

// credentialChanges is empty where the offer has no credential.
func (o offer) credentialChanges() []mend.Change {
	owner := o.owner()
	if owner == nil && o.token == "" {
		return nil
	}
	what := "take the token"
	if owner != nil {
		what = fmt.Sprintf("take the client certificate of %q, and its key", owner.Subject.CommonName)
	}
	return mend.One(kubeconfig.KindUser, what,
		mend.Embed("client-certificate", o.certificate), mend.Embed("client-key", o.key), mend.Set("token", o.token),
		mend.Remove("client-certificate"), mend.Remove("client-key"), mend.Remove("tokenFile"),
		mend.Remove("username"), mend.Remove("password"))
}

func (o offer) owner() *x509.Certificate {
	chain := certs.Parse(o.certificate)
	if len(chain) == 0 {
		return nil
	}
	return chain[0]
}
