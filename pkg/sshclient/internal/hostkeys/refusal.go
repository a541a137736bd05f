package hostkeys

import (
	"fmt"

	"golang.org/x/crypto/ssh"
)

// Cause is why a host was refused.
type Cause int

// The causes.
const (
	// BadSettings means that the key could not be checked, or that ssh_config rules out its kind.
	BadSettings Cause = iota + 1
	KeyUnknown
	// KeyChanged is for a revoked key too.
	KeyChanged
)

// Refusal is every error of a Checker.
type Refusal struct {
	Cause Cause
	// Name and File locate the known_hosts entry that holds another key, if a file does.
	Name, File string
	Err        error
}

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

func refuse(cause Cause, format string, args ...any) *Refusal {
	return &Refusal{Cause: cause, Err: fmt.Errorf(format, args...)}
}

func refuseChanged(name string, key ssh.PublicKey, line entry) *Refusal {
	refusal := refuse(KeyChanged,
		"its host key has changed: %s is not the key at %s:%d", describe(key), line.file, line.number)
	if line.file != knownHostsCommand {
		refusal.Name = name
		refusal.File = line.file
	}
	return refusal
}
