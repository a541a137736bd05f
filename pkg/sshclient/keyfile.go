package sshclient

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/crypto/ssh"
)

const passphraseTries = 3

// keyFile is an IdentityFile. Its signer is nil while a passphrase locks it.
type keyFile struct {
	path    string
	content []byte
	public  ssh.PublicKey
	signer  ssh.Signer
}

// readKeyFile gives the public key even with an error, since the agent may hold the rest.
func readKeyFile(path string) (keyFile, error) {
	key := keyFile{path: path, public: readPublicKey(path + ".pub")}
	var err error
	if key.content, err = os.ReadFile(path); err != nil {
		if key.public != nil {
			return key, errors.New("its private half cannot be read")
		}
		return key, err
	}
	key.signer, err = ssh.ParsePrivateKey(key.content)
	locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case err == nil:
		key.public = key.signer.PublicKey()
	case isLocked && locked.PublicKey != nil:
		key.public = locked.PublicKey
	case !isLocked:
		if public := readPublicKey(path); public != nil {
			key.public = public
		}
		return key, errors.New("not a private key that works without the agent")
	}
	return key, nil
}

func readPublicKey(path string) ssh.PublicKey {
	content, _ := os.ReadFile(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(content)
	return key
}

func (a *attempt) signerFor(ctx context.Context, key keyFile) (ssh.Signer, error) {
	switch {
	case key.signer != nil:
		return key.signer, nil
	case !a.mayPrompt():
		return nil, errors.New("it needs a passphrase, and there is nobody to ask")
	case key.public == nil:
		return a.unlock(ctx, key)
	}
	return lockedSigner{key.public, func() (ssh.Signer, error) { return a.unlock(ctx, key) }}, nil
}

// unlock asks for a key's passphrase once, however many hops use the key.
func (a *attempt) unlock(ctx context.Context, key keyFile) (signer ssh.Signer, err error) {
	err = a.clock.paused(func() error {
		a.unlocking.Lock()
		defer a.unlocking.Unlock()
		if signer = a.unlocked[key.path]; signer != nil {
			return nil
		}
		for range passphraseTries {
			passphrase, err := a.options.Prompter.Secret(ctx, fmt.Sprintf("Passphrase for %s:", key.path))
			if err != nil {
				return err
			}
			signer, err = ssh.ParsePrivateKeyWithPassphrase(key.content, passphrase)
			if err == nil {
				a.unlocked[key.path] = signer
				return nil
			}
			if !errors.Is(err, x509.IncorrectPasswordError) {
				break
			}
		}
		return errWrongPassphrase
	})
	return signer, err
}

var errWrongPassphrase = errors.New("the passphrase was wrong")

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
