package sshclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/proxycommand"
)

// dialFunc makes the connection that a host's SSH will run over.
type dialFunc func(context.Context) (net.Conn, error)

func (h *handshake) dial(ctx context.Context) (net.Conn, error) {
	switch {
	case h.from != nil:
		return h.dialThroughJump(ctx)
	case h.usesProxyCommand():
		return h.dialByCommand(ctx)
	default:
		return h.dialDirectly(ctx)
	}
}

// dialThroughJump has the hop before make the connection.
func (h *handshake) dialThroughJump(ctx context.Context) (net.Conn, error) {
	conn, err := h.from.DialContext(ctx, "tcp", h.settings.Address())
	failure, failed := errors.AsType[*Error](err)
	if failed && failure.Failure == TargetUnreachable {
		return nil, h.fail(Unreachable, fmt.Errorf("%s %w", failure.Hop, failure.Err))
	}
	return conn, err
}

func (h *handshake) dialDirectly(ctx context.Context) (net.Conn, error) {
	dialers, err := boundDialers(ctx, h.settings)
	if err != nil {
		return nil, h.fail(BadSettings, err)
	}
	conn, err := h.withAttempts(ctx, func(ctx context.Context) (net.Conn, error) { return h.dialTCP(ctx, dialers) })
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, h.timedOut()
	}
	if err != nil {
		return nil, h.fail(Unreachable, fmt.Errorf("cannot connect to %s: %w", h.settings.Address(), plainCause(err)))
	}
	return conn, nil
}

// dialByCommand gives the command a login's time, since it may wait for a browser, unless the user has set a
// timeout. A redial gets that only once the command has said something: it may just have lost the network.
func (h *handshake) dialByCommand(ctx context.Context) (conn net.Conn, err error) {
	options := h.childOptions()
	switch {
	case h.timeoutIsSet:
	case h.history.loggedIn:
		options.Stderr = io.MultiWriter(options.Stderr, extender{h})
	default:
		h.allowLogin()
	}
	line := h.settings.ExpandTokens(h.settings.Get("proxycommand"))
	if h.settings.Enabled("proxyusefdpass") {
		conn, err = proxycommand.ReceiveSocket(ctx, line, options)
	} else {
		conn, err = proxycommand.Connect(line, options)
	}
	if err != nil {
		return nil, h.fail(Unreachable, fmt.Errorf("its ProxyCommand failed: %w", err))
	}
	return conn, nil
}

// extender gives a handshake a login's time at the first write.
type extender struct{ *handshake }

func (e extender) Write(text []byte) (int, error) {
	e.allowLogin()
	return len(text), nil
}

func (h *handshake) dialTCP(ctx context.Context, dialers []net.Dialer) (net.Conn, error) {
	network := "tcp"
	switch h.settings.Get("addressfamily") {
	case "inet":
		network = "tcp4"
	case "inet6":
		network = "tcp6"
	}
	var firstErr error
	for _, dialer := range dialers {
		// With a Timeout, Go shares the time among the host's addresses, so a silent one cannot take it all.
		dialer.Timeout = h.timeout
		conn, err := dialer.DialContext(ctx, network, h.settings.Address())
		if err == nil {
			return conn, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, firstErr
}

// withAttempts is ConnectionAttempts: a try each second, for a host that is still starting.
// A redial has retries of its own.
func (h *handshake) withAttempts(ctx context.Context, dial dialFunc) (net.Conn, error) {
	if h.redial {
		return dial(ctx)
	}
	var firstErr error
	for range h.settings.Number("connectionattempts", 1) - 1 {
		conn, err := h.earlyAttempt(ctx, dial)
		if err == nil {
			return conn, nil
		}
		firstErr = cmp.Or(firstErr, err)
		if ctx.Err() != nil {
			return nil, firstErr
		}
	}
	return dial(ctx)
}

// earlyAttempt is any but the last. Each has the whole of ConnectTimeout, but all must fit in Options.Timeout.
func (h *handshake) earlyAttempt(ctx context.Context, dial dialFunc) (net.Conn, error) {
	if h.dialer.options.Timeout == 0 {
		resume := h.deadline.pause()
		defer resume()
	}
	conn, err := dial(ctx)
	if err != nil {
		sleep(ctx, time.Second)
	}
	return conn, err
}

// boundDialers gives one for each address of BindAddress or BindInterface, or else one that is not bound.
func boundDialers(ctx context.Context, settings *config.Settings) ([]net.Dialer, error) {
	var sources []net.IPAddr
	switch {
	case settings.Get("bindaddress") != "":
		sources, _ = net.DefaultResolver.LookupIPAddr(ctx, settings.Get("bindaddress"))
	case settings.Get("bindinterface") != "":
		sources = interfaceAddresses(settings.Get("bindinterface"))
	default:
		return []net.Dialer{{}}, nil
	}
	if len(sources) == 0 {
		return nil, errors.New("its BindAddress or BindInterface gives no address on this machine")
	}
	dialers := make([]net.Dialer, len(sources))
	for i, source := range sources {
		dialers[i].LocalAddr = &net.TCPAddr{IP: source.IP, Zone: source.Zone}
	}
	return dialers, nil
}

func interfaceAddresses(name string) []net.IPAddr {
	device, err := net.InterfaceByName(name)
	if err != nil {
		return nil
	}
	found, _ := device.Addrs()
	var addresses []net.IPAddr
	for _, each := range found {
		if subnet, isIP := each.(*net.IPNet); isIP {
			addresses = append(addresses, net.IPAddr{IP: subnet.IP})
		}
	}
	return addresses
}
