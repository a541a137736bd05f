package sshclient

import (
	"context"
	"time"
)

const (
	defaultTimeout      = 10 * time.Second
	defaultLoginTimeout = 5 * time.Minute
)

// Prompter asks a person. Its methods may be called from several goroutines.
type Prompter interface {
	Confirm(ctx context.Context, question string) (bool, error)
	Secret(ctx context.Context, prompt string) ([]byte, error)
}

// TerminalLender is a Prompter that asks on the terminal, where ssh or a ProxyCommand may want to ask too.
type TerminalLender interface {
	// LendTerminal waits for any open prompt, and starts no other until resume is called.
	LendTerminal() (resume func())
}

// Options override ssh_config for every hop. The zero value overrides nothing and never prompts.
type Options struct {
	// ConfigFile replaces the user's and the system's ssh_config, as `ssh -F` does.
	ConfigFile string
	// KnownHostsFile replaces UserKnownHostsFile.
	KnownHostsFile string
	// Timeout bounds each hop, from the dial to its host key. Zero means ConnectTimeout, else DefaultTimeout.
	Timeout time.Duration
	// DefaultTimeout is 10 seconds if it is zero. It does not bound a ProxyCommand, which may wait for a person.
	DefaultTimeout time.Duration
	// LoginTimeout bounds the rest of each hop's login, and a `Match exec`. Zero means 5 minutes,
	// or Timeout if that is longer.
	LoginTimeout time.Duration
	// AcceptNew trusts and records the key of a host that is not known yet.
	AcceptNew bool
	// KnownHostsOnly refuses such a host, whatever AcceptNew, the Prompter and ssh_config would allow.
	KnownHostsOnly bool
	// Unattended is for a login that nobody asked for. It calls no phone, and neither starts a
	// ControlMaster nor hands a hop to ssh.
	Unattended bool
	Prompter   Prompter
	// MayPromptLater, if set, says whether a Link that logs in by itself may use the Prompter just now.
	MayPromptLater func() bool
	// Report, if set, may be called from several goroutines.
	Report func(Event)
}

// EventKind says what happened.
type EventKind int

// The events.
const (
	// HopReached follows each login.
	HopReached EventKind = iota + 1
	// MasterReached stands for the HopReached of a hop and all before it, where a ControlMaster is used.
	MasterReached
	// KeyNotRecorded means that a new host's key was accepted, but known_hosts cannot be written.
	KeyNotRecorded
	// LinkLost and LinkBack alternate, for each Link.
	LinkLost
	LinkBack
	// LoginMessage is what the host, a ProxyCommand or ssh said during a login that stalled or failed.
	LoginMessage
	// LoginWaiting means that a login has gone on for long, with nothing to show.
	LoginWaiting
)

// Event is news that is no call's result.
type Event struct {
	Kind EventKind
	Hop  Hop
	// Err is the cause of a KeyNotRecorded or a LinkLost.
	Err error
	// Text is a LoginMessage's. It may have several lines, and is a stranger's: clean it before it is shown.
	Text string
	// BySSH is set for a HopReached where the user's ssh did the login.
	BySSH bool
}

// Login overrides ssh_config for the final hop alone.
type Login struct {
	User string
	// IdentityFile is then the only key that is offered.
	IdentityFile string
}
