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

// agentSocket gives "" where nothing names one.
func agentSocket(settings *config.Settings) string {
	socket := settings.Get("identityagent")
	switch {
	case socket == "none":
		return ""
	case socket == "" || socket == "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK")
	case strings.HasPrefix(socket, "$") && !strings.HasPrefix(socket, "${"):
		return os.Getenv(socket[1:])
	default:
		return settings.ExpandPath(socket)
	}
}

// signers gives none where there is no agent, as ssh does.
func (a *Agent) signers(ctx context.Context, settings *config.Settings) []ssh.Signer {
	if settings.Get("identityagent") == "none" {
		return nil
	}
	conn, err := dialAgent(ctx, agentSocket(settings))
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
