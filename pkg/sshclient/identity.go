package sshclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// keyring is the keys to offer, in order. x/crypto tries one list only, and a server counts
// each key against its limit, so the order is ssh's: configured keys that the agent holds,
// the agent's others, then the key files.
type keyring struct {
	signers []ssh.Signer
	offered []string
	skipped []string
}

// gatherKeys keeps the agent's connection open until ctx ends.
func (a *attempt) gatherKeys(ctx context.Context) keyring {
	var ring, fromFiles keyring
	inAgent := agentSigners(ctx, a.settings)
	for _, path := range a.identityFiles() {
		key, err := readKeyFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if index := slices.IndexFunc(inAgent, key.isHeldBy); index >= 0 {
			ring.add(path, a.withCertificates(path, inAgent[index])...)
			inAgent = slices.Delete(inAgent, index, index+1)
			continue
		}
		var signer ssh.Signer
		if err == nil {
			signer, err = a.signerFor(ctx, key)
		}
		if err != nil {
			ring.skipped = append(ring.skipped, fmt.Sprintf("%s (%v)", path, err))
			continue
		}
		fromFiles.add(path, a.withCertificates(path, signer)...)
	}
	if len(inAgent) > 0 && a.identityFile == "" && !a.settings.enabled("identitiesonly") {
		ring.add(fmt.Sprintf("%d in the agent", len(inAgent)), inAgent...)
	}
	ring.signers = append(ring.signers, fromFiles.signers...)
	ring.offered = append(ring.offered, fromFiles.offered...)
	return ring
}

func (r *keyring) add(name string, signers ...ssh.Signer) {
	r.signers = append(r.signers, signers...)
	r.offered = append(r.offered, name)
}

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

func (a *attempt) identityFiles() []string {
	if a.identityFile != "" {
		return []string{a.identityFile}
	}
	var paths []string
	for _, path := range a.settings.values["identityfile"] {
		paths = append(paths, a.settings.expandPath(path))
	}
	return paths
}

// withCertificates gives a signer for each certificate of the key, then the key's own.
func (a *attempt) withCertificates(keyPath string, signer ssh.Signer) []ssh.Signer {
	paths := []string{keyPath + "-cert.pub"}
	for _, path := range a.settings.values["certificatefile"] {
		paths = append(paths, a.settings.expandPath(path))
	}
	var signers []ssh.Signer
	for _, path := range paths {
		if certificate, ok := readPublicKey(path).(*ssh.Certificate); ok {
			if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
				signers = append(signers, certified)
			}
		}
	}
	return append(signers, signer)
}

// agentSigners gives none where there is no agent, as ssh does.
func agentSigners(ctx context.Context, s *settings) []ssh.Signer {
	socket := s.get("identityagent")
	switch {
	case socket == "none":
		return nil
	case socket == "" || socket == "SSH_AUTH_SOCK":
		socket = os.Getenv("SSH_AUTH_SOCK")
	case strings.HasPrefix(socket, "$") && !strings.HasPrefix(socket, "${"):
		socket = os.Getenv(socket[1:])
	default:
		socket = s.expandPath(socket)
	}
	conn, err := dialAgent(ctx, socket)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	signers, _ := agent.NewClient(conn).Signers()
	return signers
}

func (k keyFile) isHeldBy(signer ssh.Signer) bool {
	return k.public != nil && bytes.Equal(k.public.Marshal(), signer.PublicKey().Marshal())
}
