package sshclient

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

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
	case isFIDO(key.content):
		return key, errFIDO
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
	if exposed(path) {
		return key, errors.New("others can read it, so it needs chmod 600")
	}
	return key, nil
}

var errFIDO = errors.New("a FIDO key, which works only through the agent")

// isFIDO looks at the key's type, which a passphrase does not hide.
func isFIDO(content []byte) bool {
	block, _ := pem.Decode(content)
	return block != nil && (bytes.Contains(block.Bytes, []byte(ssh.KeyAlgoSKED25519)) || bytes.Contains(block.Bytes, []byte(ssh.KeyAlgoSKECDSA256)))
}

func readPublicKey(path string) ssh.PublicKey {
	content, _ := os.ReadFile(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(content)
	return key
}

// signerFor calls unusable if the key turns out so only when it has to sign.
func (a *attempt) signerFor(ctx context.Context, key keyFile, unusable func(error)) (ssh.Signer, error) {
	unlocked, wasUnlocked := a.unlocked.Load(key.path)
	switch {
	case key.signer != nil:
		return key.signer, nil
	case wasUnlocked:
		return unlocked.(ssh.Signer), nil
	case !a.mayPrompt():
		return nil, errors.New("it needs a passphrase, and there is nobody to ask")
	case key.public == nil:
		return a.unlock(ctx, key)
	}
	return lockedSigner{key.public, sync.OnceValues(func() (ssh.Signer, error) {
		signer, err := a.unlock(ctx, key)
		if err != nil {
			unusable(err)
		}
		return signer, err
	})}, nil
}

// unlock asks for a key's passphrase once, however many hops use the key.
func (a *attempt) unlock(ctx context.Context, key keyFile) (signer ssh.Signer, err error) {
	err = a.clock.paused(func() error {
		a.unlocking.Lock()
		defer a.unlocking.Unlock()
		if unlocked, found := a.unlocked.Load(key.path); found {
			signer = unlocked.(ssh.Signer)
			return nil
		}
		for range passphraseTries {
			passphrase, err := a.options.Prompter.Secret(ctx, fmt.Sprintf("Passphrase for %s:", key.path))
			if err != nil {
				return err
			}
			if len(passphrase) == 0 { // as in ssh, the way to pass over a key
				break
			}
			signer, err = ssh.ParsePrivateKeyWithPassphrase(key.content, passphrase)
			if err == nil {
				a.unlocked.Store(key.path, signer)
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
