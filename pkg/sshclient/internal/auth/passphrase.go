package auth

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"
)

const passphraseTries = 3

// UnlockedKeys holds the keys whose passphrase was given. The zero value is empty. It is safe for concurrent use.
type UnlockedKeys struct {
	// asking is held through a prompt. The keys can be read meanwhile.
	asking sync.Mutex
	mutex  sync.Mutex
	byPath map[string]ssh.Signer
}

func (u *UnlockedKeys) get(path string) (ssh.Signer, bool) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	signer, found := u.byPath[path]
	return signer, found
}

func (u *UnlockedKeys) put(path string, signer ssh.Signer) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.byPath == nil {
		u.byPath = map[string]ssh.Signer{}
	}
	u.byPath[path] = signer
}

func (l *Login) signerFor(ctx context.Context, key keyFile) (ssh.Signer, error) {
	unlocked, wasUnlocked := l.options.Unlocked.get(key.path)
	switch {
	case !key.locked:
		return key.signer, nil
	case wasUnlocked:
		return unlocked, nil
	case !l.options.CanPrompt:
		return nil, errors.New("it needs a passphrase, and there is nobody to ask")
	case key.public == nil: // nothing can be offered before it is unlocked
		return l.unlock(ctx, key)
	}
	unlock := func() (ssh.Signer, error) {
		signer, err := l.unlock(ctx, key)
		if err != nil {
			l.keys.skip(key.path, err)
		}
		return signer, err
	}
	return lockedSigner{public: key.public, unlock: sync.OnceValues(unlock)}, nil
}

// unlock asks for a key's passphrase once, however many hops use the key.
func (l *Login) unlock(ctx context.Context, key keyFile) (ssh.Signer, error) {
	resume := l.options.PauseDeadline()
	defer resume()
	unlocked := l.options.Unlocked
	unlocked.asking.Lock()
	defer unlocked.asking.Unlock()
	if signer, found := unlocked.get(key.path); found {
		return signer, nil
	}
	for range passphraseTries {
		passphrase, err := l.options.Secret(ctx, fmt.Sprintf("Passphrase for %s:", key.path))
		if err != nil {
			return nil, err
		}
		if len(passphrase) == 0 { // as in ssh, the way to pass over a key
			break
		}
		signer, err := ssh.ParsePrivateKeyWithPassphrase(key.content, passphrase)
		if err == nil {
			unlocked.put(key.path, signer)
			return signer, nil
		}
		if !errors.Is(err, x509.IncorrectPasswordError) {
			break
		}
	}
	return nil, errors.New("the passphrase was wrong")
}

// lockedSigner puts off the passphrase until the server has said that it would take the key.
type lockedSigner struct {
	public ssh.PublicKey
	unlock func() (ssh.Signer, error)
}

func (l lockedSigner) PublicKey() ssh.PublicKey { return l.public }

func (l lockedSigner) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return l.SignWithAlgorithm(random, data, "")
}

func (l lockedSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	signer, err := l.unlock()
	if err != nil {
		return nil, err
	}
	if chooser, ok := signer.(ssh.AlgorithmSigner); ok {
		return chooser.SignWithAlgorithm(random, data, algorithm)
	}
	return signer.Sign(random, data)
}
