package auth

import (
	"errors"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"
)

// MaxUnanswered is how often a password is sent to a host that hangs up and gives no verdict.
// Such a host may be counting failures all the same.
const MaxUnanswered = 3

// SavedPassword lets a redial do without a person. The zero value holds none. It is safe for concurrent use.
type SavedPassword struct {
	mutex    sync.Mutex
	text     string
	usesLeft int
}

func (p *SavedPassword) keep(password string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.text = password
	p.usesLeft = MaxUnanswered
}

func (p *SavedPassword) use() (password string, usable bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.usesLeft == 0 {
		return "", false
	}
	p.usesLeft--
	return p.text, true
}

func (p *SavedPassword) forget() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.text = ""
	p.usesLeft = 0
}

// savedPassword is forgotten once the host rejects it, so that a changed one cannot lock the account.
func (l *Login) savedPassword() (method ssh.AuthMethod, available bool) {
	if slices.Contains(l.asked, methodPassword) {
		return nil, false
	}
	password, usable := l.options.Password.use()
	if !usable {
		return nil, false
	}
	l.asked = append(l.asked, methodPassword)
	send := func() (string, error) {
		if l.sentPassword {
			l.forgetPassword()
			return "", errors.New("the password was rejected")
		}
		l.password = password
		l.sentPassword = true
		return password, nil
	}
	// Only by this retry does x/crypto tell a rejection from a lost connection.
	return ssh.RetryableAuthMethod(ssh.PasswordCallback(send), 2), true
}

func (l *Login) forgetPassword() {
	if l.sentPassword {
		l.sentPassword = false
		l.options.Password.forget()
	}
}
