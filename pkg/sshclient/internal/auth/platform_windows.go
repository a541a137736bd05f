package auth

import (
	"cmp"
	"context"
	"net"
	"path/filepath"
	"strings"

	"github.com/Microsoft/go-winio"
)

// dialAgent opens nothing but a pipe as a file: the socket of Git's agent is a plain file, which a
// request would overwrite.
func dialAgent(ctx context.Context, socket string) (net.Conn, error) {
	const pipes = `\\.\pipe\`
	socket = filepath.FromSlash(cmp.Or(socket, pipes+"openssh-ssh-agent"))
	if strings.HasPrefix(strings.ToLower(socket), pipes) {
		return winio.DialPipeContext(ctx, socket)
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// othersCanRead does not read access lists.
func othersCanRead(string) bool { return false }
