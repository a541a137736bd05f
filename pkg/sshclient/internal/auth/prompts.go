package auth

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

const defaultPasswordPrompts = 3

var errNobodyToAsk = errors.New("there is nobody to ask")

func (l *Login) typedPassword(ctx context.Context) (method ssh.AuthMethod, available bool) {
	if !l.takePrompt(methodPassword) {
		return nil, false
	}
	return ssh.PasswordCallback(func() (string, error) {
		password, err := l.ask(ctx, "Password for "+l.account()+":")
		l.password = password
		l.sentPassword = true
		return password, err
	}), true
}

func (l *Login) interactive(ctx context.Context) (method ssh.AuthMethod, available bool) {
	if !l.takePrompt(methodInteractive) && !l.takeWait() {
		return nil, false
	}
	return ssh.KeyboardInteractive(func(title, instruction string, questions []string, _ []bool) ([]string, error) {
		return l.answer(ctx, strings.TrimSpace(title+"\n"+instruction), questions)
	}), true
}

// takeWait uses up the one try of a login that has nobody to ask.
func (l *Login) takeWait() bool {
	if l.options.CanPrompt || !l.options.CanWait || l.waited || l.options.Challenged.Load() {
		return false
	}
	l.waited = true
	return true
}

// takePrompt uses up one of the method's prompts, if any is left.
func (l *Login) takePrompt(method string) bool {
	const keyword = "numberofpasswordprompts"
	left := l.settings.Number(keyword, defaultPasswordPrompts)
	for _, name := range l.asked {
		if name == method {
			left--
		}
	}
	if !l.options.CanPrompt || l.settings.Get(keyword) == "0" || left <= 0 {
		return false
	}
	l.asked = append(l.asked, method)
	return true
}

func (l *Login) account() string { return l.settings.Get("user") + "@" + l.settings.Get("hostname") }

// answer names the account before the host's own words, so that they cannot pass for a local prompt.
func (l *Login) answer(ctx context.Context, preamble string, questions []string) ([]string, error) {
	l.heard = true
	if len(questions) == 0 {
		if preamble != "" {
			l.options.Show(preamble)
		}
		return nil, nil
	}
	l.options.Challenged.Store(true)
	if !l.options.CanPrompt {
		l.abandoned = errNobodyToAsk
		return nil, l.abandoned
	}
	label := "(" + l.account() + ") "
	answers := make([]string, len(questions))
	for i, question := range questions {
		if i == 0 && preamble != "" {
			question = preamble + "\n" + question
		}
		answer, err := l.ask(ctx, label+strings.ReplaceAll(strings.TrimSpace(question), "\n", "\n"+label))
		if err != nil {
			return nil, err
		}
		answers[i] = answer
	}
	return answers, nil
}

func (l *Login) ask(ctx context.Context, prompt string) (string, error) {
	resume := l.options.PauseDeadline()
	defer resume()
	answer, err := l.options.Secret(ctx, prompt)
	l.abandoned = err
	return string(answer), err
}
