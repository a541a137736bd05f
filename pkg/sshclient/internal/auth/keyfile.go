package auth

import (
	"bytes"
	"encoding/pem"
	"errors"
	"os"

	"golang.org/x/crypto/ssh"
)

// keyFile is an IdentityFile.
type keyFile struct {
	path    string
	content []byte
	// public is missing only for a locked key in the old format, with no .pub beside it.
	public ssh.PublicKey
	// A key that is locked by a passphrase has no signer.
	locked bool
	signer ssh.Signer
}

// readKeyFile gives the public key even with an error, since the agent may hold the rest.
func readKeyFile(path string) (keyFile, error) {
	key := keyFile{path: path, public: readPublicKey(path + ".pub")}
	content, err := os.ReadFile(path)
	if err != nil && key.public != nil {
		return key, errors.New("its private half cannot be read")
	}
	if err != nil {
		return key, err
	}
	if isFIDO(content) {
		return key, ErrFIDO
	}
	key.content = content
	key.signer, err = ssh.ParsePrivateKey(content)
	missing, isLocked := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case err == nil:
		key.public = key.signer.PublicKey()
	case isLocked && hasOtherCipher(content):
		key.preferPublic(missing.PublicKey)
		return key, errKeyFormat
	case isLocked:
		key.locked = true
		key.preferPublic(missing.PublicKey)
	case bytes.Contains(content, []byte("PRIVATE KEY-----")):
		return key, errKeyFormat
	default:
		key.preferPublic(readPublicKey(path))
		return key, errors.New("not a private key that works without the agent")
	}
	if othersCanRead(path) {
		return key, errors.New("others can read it, so it needs chmod 600")
	}
	return key, nil
}

// preferPublic takes what the file itself says over the .pub beside it.
func (k *keyFile) preferPublic(public ssh.PublicKey) {
	if public != nil {
		k.public = public
	}
}

func (k *keyFile) certificatePath() string { return k.path + "-cert.pub" }

func (k *keyFile) isHeldBy(signer ssh.Signer) bool {
	return k.public != nil && bytes.Equal(k.public.Marshal(), signer.PublicKey().Marshal())
}

// isFIDO looks at the key's type, which a passphrase does not hide.
func isFIDO(content []byte) bool {
	block, _ := pem.Decode(content)
	if block == nil {
		return false
	}
	return bytes.Contains(block.Bytes, []byte(ssh.KeyAlgoSKED25519)) ||
		bytes.Contains(block.Bytes, []byte(ssh.KeyAlgoSKECDSA256))
}

// hasOtherCipher finds a key in OpenSSH's format that x/crypto could not unlock with the right passphrase.
func hasOtherCipher(content []byte) bool {
	block, _ := pem.Decode(content)
	header, isOpenSSH := bytes.CutPrefix(block.Bytes, []byte("openssh-key-v1\x00"))
	var start struct {
		Cipher string
		Rest   []byte `ssh:"rest"`
	}
	if !isOpenSSH || ssh.Unmarshal(header, &start) != nil {
		return false
	}
	return start.Cipher != "aes256-ctr" && start.Cipher != "aes256-cbc"
}

// readPublicKey gives nil for a file that holds none.
func readPublicKey(path string) ssh.PublicKey {
	content, _ := os.ReadFile(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(content)
	return key
}
