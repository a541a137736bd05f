package auth

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

// Agent is the user's ssh-agent. The zero value is ready, and it is safe for concurrent use.
type Agent struct {
	awaited atomic.Bool
}

// Awaited says whether a request has had no answer. An agent that waits for a touch or an approval
// is silent meanwhile, and the host should not get the blame.
func (a *Agent) Awaited() bool { return a.awaited.Load() }

// signers gives none where there is no agent, as ssh does.
func (a *Agent) signers(ctx context.Context, settings *config.Settings) []ssh.Signer {
	socket := settings.Get("identityagent")
	switch {
	case socket == "none":
		return nil
	case socket == "" || socket == "SSH_AUTH_SOCK":
		socket = os.Getenv("SSH_AUTH_SOCK")
	case strings.HasPrefix(socket, "$") && !strings.HasPrefix(socket, "${"):
		socket = os.Getenv(socket[1:])
	default:
		socket = settings.ExpandPath(socket)
	}
	conn, err := dialAgent(ctx, socket)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	signers, _ := agent.NewClient(agentConn{conn: conn, agent: a}).Signers()
	return signers
}

// agentConn keeps its Agent's note of an open request.
type agentConn struct {
	conn  io.ReadWriter
	agent *Agent
}

func (c agentConn) Write(request []byte) (int, error) {
	n, err := c.conn.Write(request)
	c.agent.awaited.Store(err == nil)
	return n, err
}

func (c agentConn) Read(answer []byte) (int, error) {
	n, err := c.conn.Read(answer)
	if n > 0 || errors.Is(err, io.EOF) { // any other error is our own hanging up
		c.agent.awaited.Store(false)
	}
	return n, err
}
