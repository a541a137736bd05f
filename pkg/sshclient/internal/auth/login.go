// Package auth logs in to one host with the user's keys, agent and answers, in ssh's order.
package auth

import (
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

const (
	methodKey         = "publickey"
	methodInteractive = "keyboard-interactive"
	methodPassword    = "password"
	methodKerberos    = "gssapi-with-mic"
)

// Options are what the caller adds to ssh_config.
type Options struct {
	// IdentityFile is then the only key that is offered.
	IdentityFile string
	// CanPrompt says whether Secret may be called.
	CanPrompt bool
	Secret    func(ctx context.Context, prompt string) ([]byte, error)
	// CanWait lets a login that cannot prompt try keyboard-interactive, which may need only a person's phone.
	CanWait bool
	// Show takes what the host says with no question.
	Show func(text string)
	// CanHandOver ends the login, before any prompt, once ssh has a way that is still untried.
	CanHandOver bool
	// PauseDeadline stops the login's deadline, for a person's sake, until resume is called.
	PauseDeadline func() (resume func())

	Agent *Agent
	// Unlocked is shared by all hosts, and the others by all the logins to this one.
	Unlocked *UnlockedKeys
	Password *SavedPassword
	// Challenged is set once the host has put a question. Each one that goes unanswered may count as a failure.
	Challenged *atomic.Bool
}

// Login chooses each step of one login. It offers keys one at a time: given a list, x/crypto stops
// at the first key that cannot sign, and never goes back for a second one.
type Login struct {
	settings *config.Settings
	options  Options

	began         bool
	serverVersion string
	// offered is the methods that the host last asked for.
	offered []string
	keys    keyring
	// asked has a method's name for each time that it was tried with an answer.
	asked []string
	// password is the last one sent, if sentPassword is set.
	password     string
	sentPassword bool
	// waited is set once keyboard-interactive was tried with nobody to ask.
	waited bool
	// heard is set once the host has sent a keyboard-interactive request.
	heard bool
	// abandoned is why a prompt got no answer.
	abandoned error
}

// NewLogin reads no key, and asks nothing.
func NewLogin(settings *config.Settings, options Options) *Login {
	return &Login{settings: settings, options: options}
}

// Began says whether the host has named its methods.
func (l *Login) Began() bool { return l.began }

// Next gives what to try, of the methods that the host takes. Once none is left, its error is a *Rejection.
// The agent's connection stays open until ctx ends.
func (l *Login) Next(ctx context.Context, state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	isFirst := !l.began
	l.began = true
	l.offered = state.AllowedMethods
	l.serverVersion = string(state.Metadata.ServerVersion())
	if isFirst && l.options.CanHandOver && l.wantsKerberos() && hasTicket(ctx) {
		return nil, l.handOver()
	}
	preferred := l.settings.List("preferredauthentications")
	if len(preferred) == 0 {
		preferred = []string{methodKey, methodInteractive, methodPassword}
	}
	for _, name := range preferred {
		if l.abandoned != nil || ctx.Err() != nil || !slices.Contains(l.offered, name) {
			continue
		}
		if method, available := l.method(ctx, name); available {
			return method, nil
		}
		if name == methodKey && l.options.CanHandOver && l.keys.needsSSH() {
			return nil, l.handOver()
		}
	}
	return nil, l.rejection()
}

// method is not available when it is turned off or used up.
func (l *Login) method(ctx context.Context, name string) (method ssh.AuthMethod, available bool) {
	switch {
	case name == methodKey && !l.settings.Disabled("pubkeyauthentication"):
		return l.nextKey(ctx)
	case name == methodInteractive && !l.settings.Disabled("kbdinteractiveauthentication"):
		return l.interactive(ctx)
	case name != methodPassword || l.settings.Disabled("passwordauthentication"):
		return nil, false
	}
	if method, available := l.savedPassword(); available {
		return method, true
	}
	return l.typedPassword(ctx)
}

// Succeeded keeps the password, if there was one, for a redial.
func (l *Login) Succeeded() {
	if l.sentPassword {
		l.options.Password.keep(l.password)
	}
}

// HungUp is for a host that said why it left, as after too many failures.
func (l *Login) HungUp(reason string) *Rejection {
	l.forgetPassword()
	rejection := l.rejection()
	rejection.notes = append(rejection.notes, "then it hung up: "+reason)
	return rejection
}
