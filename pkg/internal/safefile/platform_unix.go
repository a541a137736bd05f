//go:build linux || darwin

package safefile

import (
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxAttributeSize is Linux's limit, for a value and for the list of names.
const maxAttributeSize = 64 << 10

// isBusy is never true: here an open file stops nothing.
func isBusy(error) bool { return false }

func linkCount(_ string, info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Nlink) //nolint:gosec // a link count is small
	}
	return 1
}

func copyMetadata(to *os.File, from string, info fs.FileInfo) error {
	if err := copyOwner(to, info); err != nil {
		return err
	}
	// Linux's access lists and SELinux labels are attributes. Not every one may be read or set.
	buffer := make([]byte, maxAttributeSize)
	if size, err := unix.Listxattr(from, buffer); err == nil {
		for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
			if size, err := unix.Getxattr(from, name, buffer); err == nil {
				_ = unix.Setxattr(to.Name(), name, buffer[:size], 0)
			}
		}
	}
	return to.Chmod(info.Mode())
}

// copyOwner lets go of a group that the user is not in, if it has no rights of its own.
// `sudo cp` and then `sudo chown $USER` leave a kubeconfig so.
func copyOwner(to *os.File, info fs.FileInfo) error {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	err := to.Chown(int(stat.Uid), int(stat.Gid))
	if group, others := info.Mode()>>3&0o7, info.Mode()&0o7; err != nil && group == others {
		return to.Chown(int(stat.Uid), -1)
	}
	return err
}
