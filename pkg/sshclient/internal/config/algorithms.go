package config

import (
	"slices"

	"golang.org/x/crypto/ssh"
)

// TransportAlgorithms gives those that x/crypto has and ssh_config permits, which may be none. The ciphers
// keep x/crypto's order, which has AES-GCM first: with ssh's first choice, ChaCha20, transfers are far slower.
func (s *Settings) TransportAlgorithms() ssh.Config {
	safe, legacy := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	legacyExchanges := append([]string{"curve25519-sha256@libssh.org"}, legacy.KeyExchanges...)
	config := ssh.Config{
		Ciphers:      s.permitted("ciphers", safe.Ciphers, legacy.Ciphers),
		KeyExchanges: s.permitted("kexalgorithms", safe.KeyExchanges, legacyExchanges),
		MACs:         s.permitted("macs", safe.MACs, legacy.MACs),
	}
	// x/crypto would take an empty list to mean its defaults.
	if len(config.MACs) == 0 {
		config.Ciphers = slices.DeleteFunc(config.Ciphers, needsMAC)
	}
	return config
}

func needsMAC(cipher string) bool {
	return !slices.Contains([]string{ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherChaCha20Poly1305}, cipher)
}

// permitted takes a legacy algorithm only where ssh_config names it.
func (s *Settings) permitted(name Keyword, safe, legacy []string) []string {
	listed := s.List(name)
	if len(listed) == 0 {
		return safe
	}
	return slices.DeleteFunc(slices.Concat(safe, legacy), func(algorithm string) bool {
		return !slices.Contains(listed, algorithm)
	})
}
