package sshclient

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/auth"
)

// verdict is what a passwordHost does with a password.
type verdict int

const (
	accept verdict = iota
	reject
	hangUp
)

// passwordHost stands in for sshd, which checks passwords only as root, against the system's accounts.
type passwordHost struct {
	route Route

	mutex sync.Mutex
	// verdicts are for the passwords to come, and the last is for all after it.
	verdicts  []verdict
	passwords int
}

func newPasswordHost(t *testing.T, verdicts ...verdict) *passwordHost {
	t.Setenv("PATH", "") // with no ssh, no real ssh_config is read
	t.Setenv("HOME", t.TempDir())
	t.Setenv("USERPROFILE", t.TempDir())
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	h := &passwordHost{verdicts: verdicts}
	h.route, _ = ParseRoute(listener.Addr().String())
	_, private, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewSignerFromKey(private)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go h.serve(conn, key)
		}
	}()
	return h
}

func (h *passwordHost) serve(conn net.Conn, key ssh.Signer) {
	config := &ssh.ServerConfig{PasswordCallback: func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.passwords++
		switch h.verdicts[min(h.passwords, len(h.verdicts))-1] {
		case accept:
			return new(ssh.Permissions), nil
		case hangUp:
			_ = conn.Close()
		default:
		}
		return nil, errors.New("no")
	}}
	config.AddHostKey(key)
	_, channels, _, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	for channel := range channels {
		go serveSession(channel)
	}
}

// typist counts the prompts that it answers.
type typist struct{ prompts int }

func (*typist) Confirm(context.Context, string) (bool, error) { return true, nil }

func (p *typist) Secret(context.Context, string) ([]byte, error) {
	p.prompts++
	return []byte("sesame"), nil
}

func (h *passwordHost) hold(t *testing.T, person *typist) (*Link, error) {
	return NewDialer(Options{Prompter: person, Timeout: time.Minute}).Hold(t.Context(), h.route, Login{User: "me"})
}

func failureOf(err error) Failure {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Failure
	}
	return 0
}

func TestPasswordOutlastsAnInterruptedRedialButNotARejection(t *testing.T) {
	for name, test := range map[string]struct {
		verdicts  []verdict
		passwords int
		failure   Failure
	}{
		"interrupted":       {[]verdict{accept, hangUp, hangUp, accept, hangUp, accept}, 6, 0},
		"rejected":          {[]verdict{accept, reject, accept}, 2, LoginRejected},
		"never any verdict": {[]verdict{accept, hangUp}, 1 + auth.MaxUnanswered, LoginRejected},
	} {
		t.Run(name, func(t *testing.T) {
			host, person := newPasswordHost(t, test.verdicts...), new(typist)
			link, err := host.hold(t, person)
			if err != nil {
				t.Fatal(err)
			}
			defer link.Close()
			for range 2 {
				link.current.Load().giveUp(errClosedByHost)
				link.notBefore = time.Time{}
				if _, err := link.client(t.Context()); failureOf(err) != test.failure {
					t.Fatalf("want failure %d, got %v", test.failure, err)
				}
			}
			host.mutex.Lock()
			defer host.mutex.Unlock()
			if host.passwords != test.passwords || person.prompts != 1 {
				t.Errorf("%d passwords were sent, after %d prompts", host.passwords, person.prompts)
			}
		})
	}
}

func TestConnectionLostDuringTheLoginIsNoRejectionAndAsksNoMore(t *testing.T) {
	person := new(typist)
	if _, err := newPasswordHost(t, hangUp).hold(t, person); failureOf(err) != Unreachable || person.prompts != 1 {
		t.Errorf("after %d prompts: %v", person.prompts, err)
	}
}
