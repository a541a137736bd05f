package hostkeys

import (
	"bytes"
	"crypto/rsa"
	"sync"

	"golang.org/x/crypto/ssh"
)

// Pin is the key that a host has shown before. The zero value holds none. It is safe for concurrent use.
type Pin struct {
	mutex sync.Mutex
	key   ssh.PublicKey
}

func (p *Pin) set(key ssh.PublicKey) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.key = plain(key)
}

func (p *Pin) judge(key ssh.PublicKey) verdict {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch {
	case p.key == nil:
		return unknown
	case same(p.key, plain(key)):
		return trusted
	default:
		return changed
	}
}

func same(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// plain gives the key inside a certificate, and any other key as it is.
func plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, isCertificate := key.(*ssh.Certificate); isCertificate {
		return certificate.Key
	}
	return key
}

func describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(plain(key)) }

// rsaBits gives 0 for any other kind of key.
func rsaBits(key ssh.PublicKey) int {
	wrapped, ok := plain(key).(ssh.CryptoPublicKey)
	if !ok {
		return 0
	}
	public, isRSA := wrapped.CryptoPublicKey().(*rsa.PublicKey)
	if !isRSA {
		return 0
	}
	return public.N.BitLen()
}
