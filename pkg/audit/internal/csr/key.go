package csr

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/kubectl-belay/belay/pkg/internal/safefile"
	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

const (
	recordVersion = 1
	folder        = "renewals"
)

// ErrNewerRecord is a waiting key in a form that this release does not know.
var ErrNewerRecord = errors.New("its waiting request was made by a newer release of Belay")

// record keeps a key until its certificate is in the kubeconfig. docs/formats.md describes it.
type record struct {
	Version int       `json:"version"`
	Server  string    `json:"server"`
	User    string    `json:"user"`
	Time    time.Time `json:"time"`
	Request string    `json:"request"`
	Key     string    `json:"key"`
}

// Renewal is the replacing of one certificate at one server. Every file that has the two shares it.
type Renewal struct {
	Server string
	Old    *x509.Certificate
}

// ID names the renewal's record.
func (r Renewal) ID() string {
	return fmt.Sprintf("%x", sha256.Sum256(slices.Concat([]byte(r.Server+"\n"), r.Old.Raw)))[:32]
}

func (r Renewal) path() (string, error) {
	dir, err := userdir.StatePath(folder)
	return filepath.Join(dir, r.ID()+".json"), err
}

// Key is a new one, with the name of its CertificateSigningRequest.
type Key struct {
	Request string
	PEM     []byte
	private *ecdsa.PrivateKey
}

// Waiting gives the key that an earlier run made, or the zero Key. It writes nothing.
func (r Renewal) Waiting() (Key, error) {
	path, err := r.path()
	if err != nil {
		return Key{}, err
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Key{}, nil
	}
	if err != nil {
		return Key{}, err
	}
	return readRecord(content)
}

// readRecord takes a damaged record for none: its key is lost, so only a new request can help.
func readRecord(content []byte) (Key, error) {
	var saved record
	_ = json.Unmarshal(content, &saved)
	if saved.Version > recordVersion {
		return Key{}, ErrNewerRecord
	}
	parsed, _ := keyutil.ParsePrivateKeyPEM([]byte(saved.Key))
	private, isWhole := parsed.(*ecdsa.PrivateKey)
	if !isWhole || saved.Request == "" {
		return Key{}, nil
	}
	return Key{Request: saved.Request, PEM: []byte(saved.Key), private: private}, nil
}

// Key gives the waiting key, or else makes one. That is on the disk before any request for it is sent.
func (r Renewal) Key() (Key, error) {
	key, err := r.Waiting()
	if err != nil || key.Request != "" {
		return key, err
	}
	key.private, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Key{}, err
	}
	key.PEM, err = keyutil.MarshalPrivateKeyToPEM(key.private)
	if err != nil {
		return Key{}, err
	}
	suffix := make([]byte, 8)
	_, _ = rand.Read(suffix) // it never fails
	key.Request = fmt.Sprintf("belay-%x", suffix)
	return key, r.save(key)
}

func (r Renewal) save(key Key) error {
	content, err := json.MarshalIndent(record{
		Version: recordVersion, Server: r.Server, User: r.Old.Subject.CommonName, Time: time.Now().UTC(),
		Request: key.Request, Key: string(key.PEM),
	}, "", "  ")
	if err != nil {
		return err
	}
	dir, err := userdir.State(folder)
	if err != nil {
		return err
	}
	return safefile.Replace(filepath.Join(dir, r.ID()+".json"), nil, append(content, '\n'))
}

// Forget removes the waiting key. One that stays does no harm: the next renewal of the same certificate uses it.
func (r Renewal) Forget() {
	path, err := r.path()
	if err == nil {
		_ = os.Remove(path)
	}
}
