package sshclient

import (
	"errors"
	"io"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// serveSession runs nothing. It echoes the input, writes the command to stderr, and exits 7.
func serveSession(opened ssh.NewChannel) {
	channel, requests, err := opened.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	request := <-requests
	var exec struct{ Command string }
	_ = request.Reply(ssh.Unmarshal(request.Payload, &exec) == nil, nil)
	_, _ = io.Copy(channel, channel)
	_, _ = io.WriteString(channel.Stderr(), exec.Command)
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{7}))
}

func TestRunCarriesTheStreamsAndTheExitStatus(t *testing.T) {
	host := newPasswordHost(t, accept)
	client, err := NewDialer(Options{Prompter: new(typist)}).Dial(t.Context(), nil, host.route, Login{User: "me"})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	var stdout, stderr strings.Builder
	err = client.Run(t.Context(), "command", strings.NewReader("input"), &stdout, &stderr)
	exit, exited := errors.AsType[*ssh.ExitError](err)
	if !exited || exit.ExitStatus() != 7 || stdout.String() != "input" || stderr.String() != "command" {
		t.Errorf("got %q, %q and %v", &stdout, &stderr, err)
	}
}

func TestKnownHostsOnlyOverridesEveryWayToAcceptAKey(t *testing.T) {
	host := newPasswordHost(t, accept)
	options := Options{KnownHostsOnly: true, AcceptNew: true, Prompter: new(typist)}
	_, err := NewDialer(options).Dial(t.Context(), nil, host.route, Login{User: "me"})
	if failureOf(err) != UnknownHostKey {
		t.Errorf("got %v", err)
	}
}
