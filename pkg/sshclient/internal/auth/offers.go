package auth

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// offersOf gives a signer for each certificate of the key, then the key's own, where ssh_config permits.
func (l *Login) offersOf(signer ssh.Signer, certificatePaths ...string) []ssh.Signer {
	var signers []ssh.Signer
	for _, path := range slices.Concat(certificatePaths, l.settings.Files("certificatefile")) {
		certificate, isCertificate := readPublicKey(path).(*ssh.Certificate)
		if !isCertificate {
			continue
		}
		certified, err := ssh.NewCertSigner(certificate, signer)
		if err == nil {
			signers = append(signers, certified)
		}
	}
	signers = append(signers, signer)

	// Older releases call the keyword PubkeyAcceptedKeyTypes.
	accepted := slices.Concat(l.settings.List("pubkeyacceptedalgorithms"), l.settings.List("pubkeyacceptedkeytypes"))
	if len(accepted) == 0 {
		return signers
	}
	var offers []ssh.Signer
	for _, signer := range signers {
		if limited, usable := limitTo(accepted, signer); usable {
			offers = append(offers, limited)
		}
	}
	return offers
}

// limitTo leaves an RSA key only the accepted ones of its hashes. Any other key has one algorithm.
func limitTo(accepted []string, signer ssh.Signer) (limited ssh.Signer, usable bool) {
	keyType := signer.PublicKey().Type()
	suffix, isRSA := strings.CutPrefix(keyType, ssh.KeyAlgoRSA)
	chooser, canChoose := signer.(ssh.AlgorithmSigner)
	if !isRSA || !canChoose {
		return signer, slices.Contains(accepted, keyType)
	}
	hashes := []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	hashes = slices.DeleteFunc(hashes, func(hash string) bool { return !slices.Contains(accepted, hash+suffix) })
	limited, err := ssh.NewSignerWithAlgorithms(chooser, hashes)
	return limited, err == nil
}
