package sshclient

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/kubectl-belay/belay/internal/cause"
)

// Failure says which part of a connection failed.
type Failure int

// The ways that a connection fails.
const (
	// BadSettings means that ssh_config, or a file that it or the caller names, cannot be used.
	BadSettings Failure = iota + 1
	// Unreachable means that the host could not be dialled, or did not speak SSH.
	Unreachable
	// TimedOut means that the host, or the agent, was silent until the deadline.
	TimedOut
	// UnknownHostKey means that the host is not in known_hosts, and nobody accepted its key.
	UnknownHostKey
	// ChangedHostKey means that known_hosts holds another key for the host, or revokes this one.
	ChangedHostKey
	// LoginRejected means that the host accepted none of the keys or answers.
	LoginRejected
	// ForwardingRefused means that the host does not let this login open connections through it.
	ForwardingRefused
	// TargetUnreachable means that the host works, but could not reach the address asked of it.
	TargetUnreachable
	// Unsupported means that the host needs something that this package lacks, and that ssh could not step in.
	Unsupported
)

// Why an address was not reached, for errors.Is.
var (
	ErrUnresolved = errors.New("the name does not resolve")
	ErrRefused    = errors.New("the connection was refused")
	ErrSilent     = errors.New("silent until the deadline")
	// ErrLoginUnfinished is the ErrSilent of Options.LoginTimeout.
	ErrLoginUnfinished = because(ErrSilent, "the login did not finish")
	// ErrUntold means that a ControlMaster carried the request, and kept the reason to itself.
	ErrUntold = errors.New("the reason is not known")
)

// Error is a failure at one hop.
type Error struct {
	Failure Failure
	Hop     Hop
	// KnownHostsName and KnownHostsFile locate the entry that a ChangedHostKey failure is about.
	KnownHostsName, KnownHostsFile string
	Err                            error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Hop, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// reasoned has its own words for one of the reasons above.
type reasoned struct {
	message string
	reason  error
}

func (r reasoned) Error() string { return r.message }
func (r reasoned) Unwrap() error { return r.reason }

func because(reason error, format string, args ...any) error {
	return reasoned{fmt.Sprintf(format, args...), reason}
}

// plainCause drops the layers that repeat the operation and the address.
func plainCause(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return because(ErrUnresolved, "the name %s does not resolve", lookup.Name)
	}
	if errors.Is(err, connectionRefused) {
		return because(ErrRefused, "connection refused")
	}
	return cause.Root(err)
}

// reasonIn reads sshd's words, which are its C library's: the protocol has one code for them all.
func reasonIn(words string) error {
	words = strings.ToLower(words)
	switch {
	case strings.Contains(words, "refused"):
		return ErrRefused
	case strings.Contains(words, "timed out"):
		return ErrSilent
	case strings.Contains(words, "name"):
		return ErrUnresolved
	}
	return nil
}
