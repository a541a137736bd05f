package sshclient

import (
	"context"
	"time"
)

const defaultTimeout = 10 * time.Second

// Prompter asks a person. Its methods may be called from several goroutines.
type Prompter interface {
	Confirm(ctx context.Context, question string) (bool, error)
	Secret(ctx context.Context, prompt string) ([]byte, error)
}

// Options override ssh_config for every hop. The zero value overrides nothing and never prompts.
type Options struct {
	// ConfigFile replaces the user's and the system's ssh_config, as `ssh -F` does.
	ConfigFile string
	// KnownHostsFile replaces UserKnownHostsFile.
	KnownHostsFile string
	// Timeout bounds each hop, from dial to login. Zero means ConnectTimeout, else 10 seconds.
	Timeout time.Duration
	// AcceptNew trusts and records the key of a host that is not known yet.
	AcceptNew bool
	// KnownHostsOnly refuses such a host, whatever AcceptNew, the Prompter and ssh_config would allow.
	KnownHostsOnly bool
	Prompter       Prompter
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
)

// Event is news that is no call's result.
type Event struct {
	Kind EventKind
	Hop  Hop
	// Err is the cause of a KeyNotRecorded or a LinkLost.
	Err error
}

// Login overrides ssh_config for the final hop alone.
type Login struct {
	User string
	// IdentityFile is then the only key that is offered.
	IdentityFile string
}
