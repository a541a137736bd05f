package sshclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/hostkeys"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/proxycommand"
)

// handshake takes one host from the dial to the end of the login. Its deadline is short until the
// host key is verified, as ConnectTimeout is, and then long enough for a person.
type handshake struct {
	host
	dialer *Dialer
	// from is the hop before, or nil for the first.
	from forwarder
	// redial is set for a login that the caller is not waiting for, and mayAsk where it may prompt.
	redial, mayAsk bool
	history        *history
	// turn is one of the Dialer's.
	turn *semaphore.Weighted

	deadline *deadline
	messages *messages
	agent    auth.Agent
	// proxySaid is the last line from a ProxyCommand that was still running at the deadline.
	proxySaid string
}

// errDropped is how sshd turns away a connection past its MaxStartups.
var errDropped = errors.New("dropped before the login")

// run gives a way of logging in its deadline, and shows what is said meanwhile.
func (h *handshake) run(ctx context.Context, logIn func(context.Context) (carrier, error)) (*Client, error) {
	ctx, h.deadline = startDeadline(ctx, h.timeout)
	defer h.deadline.stop()
	h.messages = h.dialer.newMessages(h.hop)
	defer h.messages.end()

	login, err := logIn(ctx)
	if err == nil {
		h.history.loggedIn = true
		return newClient(login, h.host), nil
	}
	ended := context.Cause(ctx)
	switch {
	case ended == nil:
	case !errors.Is(ended, ErrSilent):
		return nil, ended
	// The deadline may have fallen between two tries, at a host that was anything but silent.
	case errors.Is(err, errDropped), errors.Is(err, ErrRefused):
	default:
		err = h.timedOut()
	}
	// A redial that will be tried again would repeat itself over the command's output.
	if !errors.Is(err, errNoMaster) && (!h.redial || !isTransient(err)) {
		h.messages.showUnlessIn(err)
	}
	return nil, err
}

func (h *handshake) allowLogin() {
	h.deadline.allowLogin(h.dialer.loginTimeout())
	h.messages.mayWaitForPerson()
}

// logInWithRetries tries again while the host drops the connection, for as long as one dial may take.
func (h *handshake) logInWithRetries(ctx context.Context) (carrier, error) {
	login, err := h.try(ctx)
	pauses := backoff{limit: time.Second}
	giveUpAt := time.Now().Add(h.timeout)
	for errors.Is(err, errDropped) && time.Now().Before(giveUpAt) && sleep(ctx, pauses.next()) {
		dropped := err
		login, err = h.try(ctx)
		if err != nil && ctx.Err() != nil {
			return nil, dropped
		}
	}
	return login, err
}

func (h *handshake) try(ctx context.Context) (carrier, error) {
	checker, err := hostkeys.NewChecker(ctx, h.settings, h.hostKeyOptions())
	if err != nil {
		return nil, h.fail(BadSettings, err)
	}
	config := h.clientConfig(ctx, checker)
	if len(config.Ciphers) == 0 || len(config.KeyExchanges) == 0 || len(config.HostKeyAlgorithms) == 0 {
		return nil, h.fail(Unsupported, errNoAlgorithm)
	}
	conn, err := h.dial(ctx)
	if err != nil {
		return nil, err
	}
	direct, isTCP := conn.(*net.TCPConn)
	if isTCP && !h.usesProxyCommand() {
		checker.Remote = direct.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	}

	// x/crypto's own timeout covers only the dial, and a tunnelled connection takes no deadline.
	var login carrier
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

func (h *handshake) clientConfig(ctx context.Context, checker *hostkeys.Checker) *ssh.ClientConfig {
	return &ssh.ClientConfig{
		Config:            h.settings.TransportAlgorithms(),
		User:              h.settings.Get("user"),
		HostKeyAlgorithms: checker.Algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			err := checker.Verify(ctx, key)
			if err == nil {
				h.allowLogin()
			}
			return err
		},
		BannerCallback: func(banner string) error {
			h.messages.hold(banner)
			return nil
		},
	}
}

func (h *handshake) logIn(ctx context.Context, conn net.Conn, config *ssh.ClientConfig) (carrier, error) {
	wire := newWire(conn)
	login := auth.NewLogin(h.settings, h.authOptions())
	config.AuthCallback = func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
		// x/crypto takes a lost connection for one more method that failed.
		if wire.broken.Load() {
			err := fmt.Errorf("the connection to %s was lost during the login", h.settings.Address())
			return nil, h.fail(Unreachable, err)
		}
		return login.Next(ctx, state)
	}
	connection, channels, requests, err := ssh.NewClientConn(wire, h.settings.Address(), config)
	if err != nil {
		return nil, h.explain(err, conn, login)
	}
	login.Succeeded()
	return &loginCarrier{ssh.NewClient(connection, channels, requests), wire, livenessOf(h.settings)}, nil
}
