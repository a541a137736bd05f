package sshclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/hostkeys"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/proxycommand"
)

// handshake takes one host from the dial to the end of the login, under one deadline.
type handshake struct {
	host
	dialer  *Dialer
	redial  bool
	answers *answers

	deadline *deadline
	agent    auth.Agent
	// proxySaid is the last line from a ProxyCommand that was still running at the deadline.
	proxySaid string
}

// dialFunc makes the connection that a host's SSH will run over.
type dialFunc func(context.Context) (net.Conn, error)

// errDropped is how sshd turns away a connection past its MaxStartups.
var errDropped = errors.New("dropped before the login")

// run tries again for as long as the host drops the connection.
func (h *handshake) run(ctx context.Context, dial dialFunc) (*Client, error) {
	ctx, h.deadline = startDeadline(ctx, h.timeout)
	defer h.deadline.stop()

	pauses := backoff{limit: time.Second}
	var dropped error
	login, err := h.try(ctx, dial)
	for errors.Is(err, errDropped) {
		dropped = err
		if !sleep(ctx, pauses.next()) {
			break
		}
		login, err = h.try(ctx, dial)
	}
	ended := context.Cause(ctx)
	switch {
	case err == nil:
		client := newClient(login, h.host)
		h.dialer.report(Event{Kind: HopReached, Hop: h.hop})
		return client, nil
	case ended == nil:
		return nil, err
	case !errors.Is(ended, ErrSilent):
		return nil, ended
	// The deadline may have fallen between two tries, at a host that was anything but silent.
	case dropped != nil:
		return nil, dropped
	case errors.Is(err, ErrRefused):
		return nil, err
	default:
		return nil, h.timedOut()
	}
}

func (h *handshake) try(ctx context.Context, dial dialFunc) (*loginCarrier, error) {
	checker, err := hostkeys.NewChecker(ctx, h.settings, h.hostKeyOptions())
	if err != nil {
		return nil, h.fail(BadSettings, err)
	}
	config := &ssh.ClientConfig{
		Config:            h.settings.TransportAlgorithms(),
		User:              h.settings.Get("user"),
		HostKeyAlgorithms: checker.Algorithms(),
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return checker.Verify(ctx, key) },
	}
	if len(config.Ciphers) == 0 || len(config.KeyExchanges) == 0 || len(config.HostKeyAlgorithms) == 0 {
		return nil, h.fail(Unsupported, errNoAlgorithm)
	}
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	direct, isTCP := conn.(*net.TCPConn)
	if isTCP && h.settings.Optional("proxycommand") == "" {
		checker.Remote = direct.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	}

	// x/crypto's own timeout covers only the dial, and a tunnelled connection takes no deadline.
	var login *loginCarrier
	done := make(chan error, 1)
	go func() {
		var err error
		login, err = h.logIn(ctx, conn, config)
		done <- err
	}()
	select {
	case err := <-done:
		return login, err
	case <-ctx.Done():
		_ = conn.Close()
		h.proxySaid = proxycommand.Stop(conn)
		return nil, ctx.Err()
	}
}

func (h *handshake) logIn(ctx context.Context, conn net.Conn, config *ssh.ClientConfig) (*loginCarrier, error) {
	wire := newWire(conn)
	login := auth.NewLogin(h.settings, h.authOptions())
	config.AuthCallback = func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
		// x/crypto takes a lost connection for one more method that failed.
		if wire.broken.Load() {
			err := fmt.Errorf("the connection to %s was lost during the login", h.settings.Address())
			return nil, h.fail(Unreachable, err)
		}
		return login.Next(ctx, state.AllowedMethods)
	}
	connection, channels, requests, err := ssh.NewClientConn(wire, h.settings.Address(), config)
	if err != nil {
		return nil, h.explain(err, conn, login)
	}
	login.Succeeded()
	return newLoginCarrier(ssh.NewClient(connection, channels, requests), wire, h.settings), nil
}

func (h *handshake) canPrompt() bool {
	return h.dialer.options.Prompter != nil && !h.redial && !h.settings.Enabled("batchmode")
}

func (h *handshake) hostKeyOptions() hostkeys.Options {
	options := h.dialer.options
	return hostkeys.Options{
		KnownHostsFile: options.KnownHostsFile,
		AcceptNew:      options.AcceptNew && !options.KnownHostsOnly,
		CanPrompt:      h.canPrompt(),
		Confirm: func(ctx context.Context, question string) (bool, error) {
			resume := h.deadline.pause()
			defer resume()
			return options.Prompter.Confirm(ctx, question)
		},
		NotRecorded: func(err error) { h.dialer.report(Event{Kind: KeyNotRecorded, Hop: h.hop, Err: err}) },
		Pin:         &h.answers.hostKey,
	}
}

func (h *handshake) authOptions() auth.Options {
	return auth.Options{
		IdentityFile: h.identityFile,
		Redial:       h.redial,
		CanPrompt:    h.canPrompt(),
		Secret: func(ctx context.Context, prompt string) ([]byte, error) {
			return h.dialer.options.Prompter.Secret(ctx, prompt)
		},
		PauseDeadline: h.deadline.pause,
		Agent:         &h.agent,
		Unlocked:      &h.dialer.unlocked,
		Password:      &h.answers.password,
	}
}
