package sshclient

import (
	"context"
	"errors"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/child"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/openssh"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/proxycommand"
)

// canHandOver says whether the user's ssh may log in to a hop that x/crypto cannot.
func (d *Dialer) canHandOver() bool { return !d.options.Unattended && openssh.Available() }

// logInOrHandOver asks ssh first where it is known to be needed, since sshd counts each failed
// login against the address that it came from.
func (h *handshake) logInOrHandOver(ctx context.Context) (carrier, error) {
	if !h.dialer.canHandOver() {
		return h.logInWithRetries(ctx)
	}
	gap := h.history.gap
	if gap == nil {
		gap = auth.FirstGap(ctx, h.settings, h.authOptions())
	}
	if gap == nil {
		login, err := h.logInWithRetries(ctx)
		failure, failed := errors.AsType[*Error](err)
		if !failed || ctx.Err() != nil || !h.sshMayDoBetter(failure) {
			return login, err
		}
		gap = failure.Err
	}
	login, err := h.handOver(ctx, gap)
	if err == nil {
		h.history.gap = gap
	}
	return login, err
}

func (h *handshake) sshMayDoBetter(failure *Error) bool {
	// ssh looks names up with the C library, which knows mDNS and NSS too.
	unresolved := errors.Is(failure, ErrUnresolved) && h.dialsByItself() && !h.history.loggedIn
	return unresolved || failure.Failure == Unsupported
}

func (h *handshake) dialsByItself() bool { return h.from == nil && !h.usesProxyCommand() }

// handOver has ssh log in, and speaks the rest of the protocol through it. gap is why.
func (h *handshake) handOver(ctx context.Context, gap error) (carrier, error) {
	if auth.TakesTurns(gap) {
		if err := h.awaitTurn(ctx); err != nil {
			return nil, err
		}
		defer h.turn.Release(1)
	}
	var over net.Conn
	if !h.dialsByItself() {
		var err error
		over, err = h.dial(ctx)
		if err != nil {
			return nil, err
		}
	}
	master, err := h.startPrivate(ctx, gap, over)
	if err != nil {
		if over != nil {
			_ = over.Close()
			h.proxySaid = proxycommand.Stop(over)
		}
		return nil, h.explainSSH(err, gap)
	}
	stopWatching := context.AfterFunc(ctx, func() { _ = master.Close() })
	defer stopWatching()
	connection, channels, requests, err := ssh.NewControlClientConn(master)
	if err != nil {
		_ = master.Close()
		return nil, h.fail(Unreachable, fmt.Errorf("ssh logged in, but cannot be used: %w", err))
	}
	return sshCarrier{ssh.NewClient(connection, channels, requests), master}, nil
}

// awaitTurn comes before the dial, which starts sshd's LoginGraceTime. The login ahead has a deadline of its own.
func (h *handshake) awaitTurn(ctx context.Context) error {
	resume := h.deadline.pause()
	defer resume()
	return h.turn.Acquire(ctx, 1)
}

func (h *handshake) startPrivate(ctx context.Context, gap error, over net.Conn) (*openssh.Private, error) {
	login := h.sshLogin()
	if errors.Is(gap, auth.ErrFIDO) { // ssh says so only where its standard error is a terminal
		h.messages.hold("ssh is logging in; your security key may be waiting for a touch.")
	}
	master, err := openssh.StartPrivate(ctx, login, livenessOf(h.settings), over)
	h.noteRejection(err)
	return master, err
}

// noteRejection keeps an ssh that had nobody to ask from sending an empty answer again.
func (h *handshake) noteRejection(err error) {
	failure, exited := errors.AsType[*openssh.Failure](err)
	if exited && failure.Cause == openssh.Rejected {
		h.history.challenged.Store(true)
	}
}

func (h *handshake) sshPrompts() openssh.Prompts {
	switch {
	case h.canPrompt():
		return openssh.AnyPrompt
	case h.settings.Enabled("batchmode") || h.history.loggedIn || h.history.challenged.Load():
		return openssh.NoPrompt
	default:
		return openssh.PushOnly
	}
}

// sshLogin describes the hop to ssh, and from here on leaves the short deadline to it.
func (h *handshake) sshLogin() openssh.Login {
	options := h.dialer.options
	login := openssh.Login{
		Query:     h.query,
		Settings:  h.settings,
		Process:   h.childOptions(),
		Prompts:   h.sshPrompts(),
		AcceptNew: options.AcceptNew,
		// Nothing holds a key that was recorded nowhere, so a redial could not tell it from another.
		KnownOnly:      options.KnownHostsOnly || h.history.loggedIn,
		KnownHostsFile: options.KnownHostsFile,
		IdentityFile:   h.identityFile,
	}
	if !h.canPrompt() {
		login.Process.Mode = child.Detached
	}
	if h.timeoutIsSet || h.from != nil || !h.usesProxyCommand() && !h.hasJumps() {
		login.ConnectTimeout = h.timeout
	}
	h.allowLogin()
	return login
}

// explainSSH names the cause of ssh's failure. gap is why ssh was asked, if it was needed.
func (h *handshake) explainSSH(err, gap error) error {
	failure, exited := errors.AsType[*openssh.Failure](err)
	if !exited {
		return err
	}
	said := "ssh said: " + failure.Said
	if h.proxySaid != "" {
		said += "; its ProxyCommand said: " + h.proxySaid
	}
	withGap := errors.New(said)
	if gap != nil {
		withGap = fmt.Errorf("%w; %s", gap, said)
	}
	switch failure.Cause {
	case openssh.KeyUnknown:
		return h.fail(UnknownHostKey, fmt.Errorf("its host key is not known; %s", said))
	case openssh.KeyChanged:
		return h.fail(ChangedHostKey, fmt.Errorf("its host key has changed, or is revoked; %s", said))
	case openssh.Rejected:
		return h.fail(LoginRejected, withGap)
	case openssh.NoAlgorithm:
		return h.fail(Unsupported, withGap)
	case openssh.Unresolved:
		return h.fail(Unreachable, because(ErrUnresolved, "the name %s does not resolve", h.settings.Get("hostname")))
	case openssh.Refused:
		return h.fail(Unreachable, because(ErrRefused, "%s", said))
	case openssh.TimedOut:
		return h.fail(TimedOut, because(ErrSilent, "%s", said))
	default:
		return h.fail(Unreachable, withGap)
	}
}
