package sshclient

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/hostkeys"
)

// algorithms gives those that x/crypto has and ssh_config permits. The ciphers keep x/crypto's
// order, which has AES-GCM first: with ssh's first choice, ChaCha20, transfers are far slower.
func (s *settings) algorithms(known hostkeys.Known) (*ssh.ClientConfig, error) {
	safe, legacy := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	config := &ssh.ClientConfig{
		Config: ssh.Config{
			Ciphers:      s.permitted("ciphers", safe.Ciphers, legacy.Ciphers),
			KeyExchanges: s.permitted("kexalgorithms", safe.KeyExchanges, append([]string{"curve25519-sha256@libssh.org"}, legacy.KeyExchanges...)),
			MACs:         s.permitted("macs", safe.MACs, legacy.MACs),
		},
		HostKeyAlgorithms: s.hostKeyAlgorithms(known, safe.HostKeys, legacy.HostKeys),
	}
	// x/crypto would take an empty list to mean its defaults.
	if len(config.MACs) == 0 {
		config.Ciphers = slices.DeleteFunc(config.Ciphers, needsMAC)
	}
	if len(config.Ciphers) == 0 || len(config.KeyExchanges) == 0 || len(config.HostKeyAlgorithms) == 0 {
		return nil, errors.New("ssh_config's Ciphers, MACs, KexAlgorithms or HostKeyAlgorithms leave no supported algorithm")
	}
	return config, nil
}

func needsMAC(cipher string) bool {
	return !slices.Contains([]string{ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherChaCha20Poly1305}, cipher)
}

// permitted takes a legacy algorithm only where ssh_config names it.
func (s *settings) permitted(name keyword, safe, legacy []string) []string {
	listed := s.list(name)
	if len(listed) == 0 {
		return safe
	}
	return keepListed(slices.Concat(safe, legacy), listed)
}

func keepListed(algorithms, listed []string) []string {
	return slices.DeleteFunc(algorithms, func(algorithm string) bool { return !slices.Contains(listed, algorithm) })
}

// hostKeyAlgorithms keeps ssh's order, which decides the key that the host presents.
func (s *settings) hostKeyAlgorithms(known hostkeys.Known, safe, legacy []string) []string {
	listed := s.list("hostkeyalgorithms")
	if len(listed) == 0 {
		// Certificates last, so that without an authority no other key hides the known one.
		slices.Reverse(safe)
		return known.Prefer(safe)
	}
	// ssh sorts its default list by known_hosts, but not a list that the user wrote out.
	// `ssh -G` does not say which this is, so go by the members that nobody writes out.
	if slices.ContainsFunc(listed, func(name string) bool { return strings.HasPrefix(name, "sk-ecdsa-") || name == ssh.CertAlgoECDSA521v01 }) {
		listed = known.Prefer(listed)
	}
	return keepListed(listed, slices.Concat(safe, legacy))
}

// permittedSigners applies PubkeyAcceptedAlgorithms, which older releases call PubkeyAcceptedKeyTypes.
func (s *settings) permittedSigners(signers []ssh.Signer) []ssh.Signer {
	listed := slices.Concat(s.list("pubkeyacceptedalgorithms"), s.list("pubkeyacceptedkeytypes"))
	if len(listed) == 0 {
		return signers
	}
	var permitted []ssh.Signer
	for _, signer := range signers {
		suffix, isRSA := strings.CutPrefix(signer.PublicKey().Type(), ssh.KeyAlgoRSA)
		chooser, canChoose := signer.(ssh.AlgorithmSigner)
		if !isRSA || !canChoose {
			if slices.Contains(listed, signer.PublicKey().Type()) {
				permitted = append(permitted, signer)
			}
			continue
		}
		hashes := slices.DeleteFunc([]string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA},
			func(algorithm string) bool { return !slices.Contains(listed, algorithm+suffix) })
		if limited, err := ssh.NewSignerWithAlgorithms(chooser, hashes); err == nil {
			permitted = append(permitted, limited)
		}
	}
	return permitted
}
