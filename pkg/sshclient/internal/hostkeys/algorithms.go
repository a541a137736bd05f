package hostkeys

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

const certificateSuffix = "-cert-v01@openssh.com"

// Algorithms gives the host key algorithms in ssh's order, which decides the key that the host presents.
func (c *Checker) Algorithms() []string {
	safe := ssh.SupportedAlgorithms().HostKeys
	listed := slices.Clone(c.policy.keyAlgorithms)
	if len(listed) == 0 {
		// Certificates last, so that without an authority no other key hides the known one.
		slices.Reverse(safe)
		return c.known.prefer(safe)
	}
	// ssh sorts its default list by known_hosts, but not a list that the user wrote out.
	if slices.ContainsFunc(listed, onlyInDefaultList) {
		listed = c.known.prefer(listed)
	}
	supported := slices.Concat(safe, ssh.InsecureAlgorithms().HostKeys)
	return slices.DeleteFunc(listed, func(algorithm string) bool { return !slices.Contains(supported, algorithm) })
}

// onlyInDefaultList knows the members that nobody writes out. `ssh -G` does not say whose list it prints.
func onlyInDefaultList(algorithm string) bool {
	return strings.HasPrefix(algorithm, "sk-ecdsa-") || algorithm == ssh.CertAlgoECDSA521v01
}

// prefer puts first the algorithms whose keys can be verified, by ssh's rule. Otherwise a host with
// several keys could present one that is not in the files, and look changed.
func (known entries) prefer(algorithms []string) []string {
	if len(algorithms) == 0 || known.hasKeyFor(algorithms[0]) {
		return algorithms
	}
	hasAuthority := slices.ContainsFunc(known, func(e entry) bool { return e.marker == markerAuthority })
	var first, last []string
	for _, algorithm := range algorithms {
		if known.hasKeyFor(algorithm) || hasAuthority && isCertified(algorithm) {
			first = append(first, algorithm)
		} else {
			last = append(last, algorithm)
		}
	}
	return append(first, last...)
}

func (known entries) hasKeyFor(algorithm string) bool {
	return slices.ContainsFunc(known, func(e entry) bool {
		return e.marker == markerNone && e.key.Type() == keyType(algorithm)
	})
}

func isCertified(algorithm string) bool { return strings.HasSuffix(algorithm, certificateSuffix) }

// keyType gives the type of the plain key that an algorithm signs with.
func keyType(algorithm string) string {
	algorithm = strings.TrimSuffix(algorithm, certificateSuffix)
	if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
		return ssh.KeyAlgoRSA
	}
	return algorithm
}
