package sshclient

import (
	"context"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/child"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/hostkeys"
)

func (h *handshake) canPrompt() bool {
	return h.dialer.options.Prompter != nil && h.mayAsk && !h.settings.Enabled("batchmode")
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
			h.messages.show()
			return options.Prompter.Confirm(ctx, question)
		},
		NotRecorded: func(err error) { h.dialer.report(Event{Kind: KeyNotRecorded, Hop: h.hop, Err: err}) },
		Pin:         &h.history.hostKey,
	}
}

func (h *handshake) authOptions() auth.Options {
	return auth.Options{
		IdentityFile: h.identityFile,
		CanPrompt:    h.canPrompt(),
		CanWait:      !h.dialer.options.Unattended && !h.settings.Enabled("batchmode"),
		CanHandOver:  h.dialer.canHandOver(),
		Secret: func(ctx context.Context, prompt string) ([]byte, error) {
			h.messages.show()
			return h.dialer.options.Prompter.Secret(ctx, prompt)
		},
		Show: func(text string) {
			h.messages.hold(text)
			h.messages.show()
		},
		PauseDeadline: h.deadline.pause,
		Agent:         &h.agent,
		Unlocked:      &h.dialer.unlocked,
		Password:      &h.history.password,
		Challenged:    &h.history.challenged,
	}
}

// childOptions are for a ProxyCommand, or for ssh.
func (h *handshake) childOptions() child.Options {
	options := child.Options{Stderr: h.messages, Borrow: h.borrowTerminal}
	switch {
	case h.dialer.options.Unattended:
		options.Mode = child.Grouped
	case h.mayAsk:
		options.Mode = child.Interactive
	}
	return options
}

func (h *handshake) borrowTerminal() (giveBack func()) {
	h.allowLogin()
	h.dialer.terminal.Lock()
	resume := func() {}
	if lender, canLend := h.dialer.options.Prompter.(TerminalLender); canLend {
		resume = lender.LendTerminal()
	}
	h.messages.show()
	return func() {
		resume()
		h.dialer.terminal.Unlock()
	}
}
