//go:build unix

package sshclient

import (
	"context"
	"net"
	"os/exec"
)

func dialAgent(ctx context.Context, socket string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// shellCommand ignores the terminal's interrupts: the connection must outlive a Ctrl-C that is
// meant for the user's command.
func shellCommand(line string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", "trap '' INT QUIT; exec "+line) //nolint:noctx // Close ends it
}
