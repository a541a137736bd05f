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

func linkCount(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Nlink) //nolint:gosec // a link count is small
	}
	return 1
}

func copyMetadata(to *os.File, from string, info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		if err := to.Chown(int(stat.Uid), int(stat.Gid)); err != nil {
			return err
		}
	}
	// Access lists and SELinux labels are attributes. Not every one may be read or set.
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
