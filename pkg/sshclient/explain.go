package sshclient

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/internal/cause"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/hostkeys"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/proxycommand"
)

var errNoAlgorithm = errors.New(
	"ssh_config's Ciphers, MACs, KexAlgorithms or HostKeyAlgorithms leave no supported algorithm")

// explain turns the error of x/crypto's handshake into one that names the cause.
func (h *handshake) explain(err error, conn net.Conn, login *auth.Login) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	if refusal, ok := errors.AsType[*hostkeys.Refusal](err); ok {
		return h.refusedHost(refusal)
	}
	if rejection, ok := errors.AsType[*auth.Rejection](err); ok {
		return h.rejectedLogin(rejection)
	}
	if login.Began() {
		reason := strings.TrimPrefix(plainCause(err).Error(), "ssh: ")
		return h.rejectedLogin(login.HungUp(reason))
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		err = fmt.Errorf("it offers no %s algorithm that is both supported and permitted by ssh_config", mismatch.What)
		return h.fail(Unsupported, err)
	}
	address := h.settings.Address()
	proxySaid := proxycommand.Stop(conn)
	switch {
	case proxySaid != "":
		err = fmt.Errorf("its ProxyCommand failed: %s", proxySaid)
	case cause.IsHangUp(err):
		err = because(errDropped, "%s keeps closing the connection before the login, as a busy sshd does", address)
	default:
		err = fmt.Errorf("the SSH handshake with %s failed: %w", address, plainCause(err))
	}
	return h.fail(Unreachable, err)
}

func (h *handshake) refusedHost(refusal *hostkeys.Refusal) *Error {
	failure := h.fail(BadSettings, refusal.Err)
	switch refusal.Cause {
	case hostkeys.KeyUnknown:
		failure.Failure = UnknownHostKey
	case hostkeys.KeyChanged:
		failure.Failure = ChangedHostKey
		failure.KnownHostsName = refusal.Name
		failure.KnownHostsFile = refusal.File
	case hostkeys.BadSettings:
	}
	return failure
}

func (h *handshake) rejectedLogin(rejection *auth.Rejection) *Error {
	if rejection.NeedsSSH {
		return h.fail(Unsupported, rejection)
	}
	return h.fail(LoginRejected, rejection)
}

func (h *handshake) timedOut() *Error {
	timeout, forLogin := h.deadline.length()
	reason := ErrSilent
	if forLogin {
		reason = ErrLoginUnfinished
	}
	timeout = timeout.Round(time.Millisecond)
	message := fmt.Sprintf("no SSH answer from %s within %s", h.settings.Address(), timeout)
	switch {
	case h.agent.Awaited():
		const format = "your SSH agent gave no answer within %s: it may be waiting for a touch or an approval"
		message = fmt.Sprintf(format, timeout)
	case forLogin:
		message = fmt.Sprintf("the login to %s did not finish within %s", h.settings.Address(), timeout)
	}
	if h.proxySaid != "" {
		message += "; its ProxyCommand said: " + h.proxySaid
	}
	return h.fail(TimedOut, because(reason, "%s", message))
}
