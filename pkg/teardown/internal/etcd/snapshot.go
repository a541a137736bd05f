package etcd

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

// ErrDamagedSnapshot means that a snapshot was cut short or changed.
var ErrDamagedSnapshot = errors.New("the etcd snapshot does not match its own SHA-256")

// CheckSnapshot reads a snapshot, which is a database of whole sectors followed by its SHA-256.
func CheckSnapshot(snapshot io.Reader, size int64) error {
	const sector = 512
	if size <= sha256.Size || size%sector != sha256.Size {
		return ErrDamagedSnapshot
	}
	hash, trailer := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.CopyN(hash, snapshot, size-sha256.Size); err != nil {
		return err
	}
	if _, err := io.ReadFull(snapshot, trailer); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), trailer) {
		return ErrDamagedSnapshot
	}
	return nil
}

// CanRestore takes what a tool prints for `snapshot restore --help`.
func CanRestore(help string) bool { return strings.Contains(help, "--initial-cluster") }

// RestoreFlags make the server's member the only one, with the tool that gave this help.
func RestoreFlags(server program.Program, help string) []string {
	name := cmp.Or(server.Flag("name"), "default")
	urls := cmp.Or(server.Flag("initial-advertise-peer-urls"), "http://localhost:2380")
	peers := name + "=" + strings.ReplaceAll(urls, ",", ","+name+"=")
	flags := []string{"--name=" + name, "--initial-advertise-peer-urls=" + urls, "--initial-cluster=" + peers}
	// With the old token it would get its old ID, and take messages from old members that come back.
	flags = append(flags, "--initial-cluster-token=restored-"+rand.Text())
	// A client that outlives the restore would otherwise go on watching from a revision that is yet to come.
	if strings.Contains(help, "--bump-revision") {
		flags = append(flags, "--bump-revision=1000000000", "--mark-compacted")
	}
	return flags
}
