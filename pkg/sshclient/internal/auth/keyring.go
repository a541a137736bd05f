package auth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// keyring is the keys to offer, in order. A server counts each key against its limit, so the order
// is ssh's: configured keys that the agent holds, the agent's others, then the key files.
type keyring struct {
	gathered bool
	signers  []ssh.Signer
	// files are asked for their signers only when their turn comes, since that may prompt.
	files   []keyFile
	offered []string
	skipped []string
	// gaps are why keys were passed over that ssh could have used.
	gaps   []error
	hasRSA bool
}

func (l *Login) nextKey(ctx context.Context) (method ssh.AuthMethod, available bool) {
	ring := &l.keys
	if !ring.gathered {
		ring.gathered = true
		l.gatherKeys(ctx)
	}
	for len(ring.signers) == 0 && len(ring.files) > 0 {
		l.addKeyFile(ctx, ring.files[0])
		ring.files = ring.files[1:]
	}
	if len(ring.signers) == 0 {
		return nil, false
	}
	signer := ring.signers[0]
	ring.signers = ring.signers[1:]
	ring.hasRSA = ring.hasRSA || strings.HasPrefix(signer.PublicKey().Type(), ssh.KeyAlgoRSA)
	return ssh.PublicKeys(signer), true
}

func (l *Login) gatherKeys(ctx context.Context) {
	inAgent := l.agentSigners(ctx)
	if l.options.IdentityFile != "" {
		l.gatherKeyFiles([]string{l.options.IdentityFile}, inAgent)
		return
	}
	others := l.gatherKeyFiles(l.settings.Files("identityfile"), inAgent)
	if len(others) > 0 && !l.settings.Enabled("identitiesonly") {
		var offers []ssh.Signer
		for _, signer := range others {
			offers = append(offers, l.offersOf(signer)...)
		}
		l.keys.add(fmt.Sprintf("%d in the agent", len(others)), offers)
	}
	provider := l.settings.Optional("pkcs11provider")
	if provider != "" {
		l.keys.skip(provider, errPKCS11)
	}
}

func (l *Login) agentSigners(ctx context.Context) []ssh.Signer {
	signers := l.options.Agent.signers(ctx, l.settings)
	for i, signer := range signers {
		refused := func() { l.keys.skip(ssh.FingerprintSHA256(signer.PublicKey()), errAgentRefused) }
		if chooser, canChoose := signer.(ssh.AlgorithmSigner); canChoose {
			signers[i] = agentSigner{chooser, refused}
		}
	}
	return signers
}

// gatherKeyFiles gives those of the agent's keys that no file names.
func (l *Login) gatherKeyFiles(paths []string, inAgent []ssh.Signer) (others []ssh.Signer) {
	for _, path := range paths {
		key, err := readKeyFile(path)
		index := slices.IndexFunc(inAgent, key.isHeldBy)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case index >= 0:
			l.keys.add(path, l.offersOf(inAgent[index], key.certificatePath()))
			inAgent = slices.Delete(inAgent, index, index+1)
		case err != nil:
			l.keys.skip(path, err)
		default:
			l.keys.files = append(l.keys.files, key)
		}
	}
	return inAgent
}

func (l *Login) addKeyFile(ctx context.Context, key keyFile) {
	signer, err := l.signerFor(ctx, key)
	if err != nil {
		l.keys.skip(key.path, err)
		return
	}
	l.keys.add(key.path, l.offersOf(signer, key.certificatePath()))
}

func (r *keyring) add(name string, signers []ssh.Signer) {
	if len(signers) == 0 {
		r.skip(name, errors.New("PubkeyAcceptedAlgorithms excludes it"))
		return
	}
	r.signers = append(r.signers, signers...)
	r.offered = append(r.offered, name)
}

func (r *keyring) skip(name string, reason error) {
	r.skipped = append(r.skipped, fmt.Sprintf("%s (%v)", name, reason))
	if isGap(reason) {
		r.gaps = append(r.gaps, reason)
	}
}

func (r *keyring) needsSSH() bool { return len(r.gaps) > 0 }

func (r *keyring) String() string {
	text := "no key was found"
	if len(r.offered) > 0 {
		text = "keys tried: " + strings.Join(r.offered, ", ")
	}
	if len(r.skipped) > 0 {
		text += "; not usable: " + strings.Join(r.skipped, ", ")
	}
	return text
}
