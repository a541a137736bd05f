package sshclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// attempt is one try at one hop.
type attempt struct {
	*Dialer
	settings     *settings
	identityFile string
	clock        *clock
}

func (a *attempt) fail(failure Failure, err error) *Error {
	return &Error{Failure: failure, Hop: a.settings.hop, Err: err}
}

func (a *attempt) mayPrompt() bool {
	return a.options.Prompter != nil && !a.settings.enabled("batchmode")
}

func (a *attempt) address() string {
	return net.JoinHostPort(a.settings.get("hostname"), a.settings.get("port"))
}

func (a *attempt) connect(ctx context.Context, from *Client) (*Client, error) {
	limit := cmp.Or(a.options.Timeout, a.settings.seconds("connecttimeout", defaultTimeout))
	ctx, a.clock = startClock(ctx, limit)
	defer a.clock.stop()

	client, err := a.dialAndLogIn(ctx, from)
	switch cause := context.Cause(ctx); {
	case err == nil:
		return newClient(client, a.settings, limit), nil
	case errors.Is(cause, errSilent):
		return nil, a.fail(TimedOut, fmt.Errorf("no SSH answer from %s within %s", a.address(), limit.Round(time.Millisecond)))
	case cause != nil:
		return nil, cause
	}
	return nil, err
}

func (a *attempt) dialAndLogIn(ctx context.Context, from *Client) (*ssh.Client, error) {
	check, err := newHostCheck(a)
	if err != nil {
		return nil, a.fail(BadSettings, err)
	}
	conn, err := a.dial(ctx, from)
	if err != nil {
		return nil, err
	}
	// x/crypto's own timeout covers only the dial, and a tunnelled connection takes no deadline.
	var client *ssh.Client
	done := make(chan error, 1)
	go func() {
		var err error
		client, err = a.logIn(ctx, conn, check)
		done <- err
	}()
	select {
	case err := <-done:
		return client, err
	case <-ctx.Done():
		_ = conn.Close()
		return nil, ctx.Err()
	}
}

func (a *attempt) dial(ctx context.Context, from *Client) (net.Conn, error) {
	if from != nil {
		conn, err := from.DialContext(ctx, "tcp", a.address())
		if failure, ok := errors.AsType[*Error](err); ok && failure.Failure == TargetUnreachable {
			return nil, a.fail(Unreachable, fmt.Errorf("%s %w", failure.Hop, failure.Err))
		}
		return conn, err
	}
	if line := a.settings.optional("proxycommand"); line != "" {
		conn, err := startProxyCommand(a.settings.expandTokens(line))
		if err != nil {
			return nil, a.fail(BadSettings, fmt.Errorf("its ProxyCommand cannot run: %w", err))
		}
		return conn, nil
	}
	network := cmp.Or(map[string]string{"inet": "tcp4", "inet6": "tcp6"}[a.settings.get("addressfamily")], "tcp")
	conn, err := new(net.Dialer).DialContext(ctx, network, a.address())
	if err != nil {
		return nil, a.fail(Unreachable, fmt.Errorf("cannot connect to %s: %w", a.address(), plainCause(err)))
	}
	return conn, nil
}

func (a *attempt) logIn(ctx context.Context, conn net.Conn, check *hostCheck) (*ssh.Client, error) {
	var keys *keyring
	var methods []string
	supported := ssh.SupportedAlgorithms()
	config := &ssh.ClientConfig{
		Config: ssh.Config{
			Ciphers:      a.allowed("ciphers", supported.Ciphers),
			KeyExchanges: a.allowed("kexalgorithms", supported.KeyExchanges),
			MACs:         a.allowed("macs", supported.MACs),
		},
		User:              a.settings.get("user"),
		HostKeyAlgorithms: check.prefer(a.allowed("hostkeyalgorithms", supported.HostKeys)),
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return check.verify(ctx, key) },
		AuthCallback: func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
			methods = state.AllowedMethods
			return nil, nil //nolint:nilnil // x/crypto's way to say "go on with Auth"
		},
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			keys = new(a.gatherKeys(ctx))
			return keys.signers, nil
		})},
	}
	// x/crypto would take an empty list to mean its defaults.
	if len(config.Ciphers) == 0 || len(config.KeyExchanges) == 0 || len(config.HostKeyAlgorithms) == 0 {
		_ = conn.Close()
		return nil, a.fail(BadSettings, errors.New("ssh_config's Ciphers, KexAlgorithms or HostKeyAlgorithms leave no supported algorithm"))
	}
	connection, channels, requests, err := ssh.NewClientConn(conn, a.address(), config)
	if err == nil {
		return ssh.NewClient(connection, channels, requests), nil
	}
	if failure, ok := errors.AsType[*Error](err); ok {
		return nil, failure
	}
	switch {
	case errors.Is(err, errWrongPassphrase):
		return nil, a.fail(LoginRejected, errWrongPassphrase)
	case keys != nil:
		return nil, a.fail(LoginRejected, fmt.Errorf("the login as %s was rejected (%s)", config.User, keys))
	case methods != nil:
		return nil, a.fail(LoginRejected, fmt.Errorf("it takes no keys, only %s, which is not supported", strings.Join(methods, " or ")))
	}
	if proxy, ok := conn.(*proxyCommand); ok && proxy.lastWords() != "" {
		return nil, a.fail(Unreachable, fmt.Errorf("its ProxyCommand failed: %s", proxy.lastWords()))
	}
	return nil, a.fail(Unreachable, fmt.Errorf("the SSH handshake with %s failed: %w", a.address(), plainCause(err)))
}

// allowed keeps those of the supported algorithms that ssh_config permits.
func (a *attempt) allowed(name keyword, supported []string) []string {
	if a.settings.get(name) == "" {
		return supported
	}
	permitted := strings.Split(a.settings.get(name), ",")
	return slices.DeleteFunc(supported, func(algorithm string) bool { return !slices.Contains(permitted, algorithm) })
}

// plainCause drops the layers that repeat the operation and the address.
func plainCause(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("the name %s does not resolve", lookup.Name)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
