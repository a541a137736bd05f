//go:build unix

package proxycommand

import (
	"cmp"
	"os"
	"os/exec"
)

// newCommand uses the user's shell, as ssh does.
func newCommand(line string) *exec.Cmd {
	return exec.Command(cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", "exec "+line) //nolint:noctx // Close ends it
}
