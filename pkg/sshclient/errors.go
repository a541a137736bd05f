package sshclient

import "fmt"

// Failure says which part of a connection failed.
type Failure int

// The ways that a connection fails.
const (
	// BadSettings means that ssh_config, or a file that it or the caller names, cannot be used.
	BadSettings Failure = iota + 1
	// Unreachable means that the host could not be dialled, or did not speak SSH.
	Unreachable
	// TimedOut means that the host was silent until the deadline.
	TimedOut
	// UnknownHostKey means that the host is not in known_hosts, and nobody accepted its key.
	UnknownHostKey
	// ChangedHostKey means that known_hosts holds another key for the host, or revokes this one.
	ChangedHostKey
	// LoginRejected means that the host accepted none of the keys.
	LoginRejected
	// ForwardingRefused means that the host does not let this login open connections through it.
	ForwardingRefused
	// TargetUnreachable means that the host works, but could not reach the address asked of it.
	TargetUnreachable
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
