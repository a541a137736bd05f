package sshclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// dial makes the connection that the hop's SSH will run over.
func (a *attempt) dial(ctx context.Context, from forwarder) (net.Conn, error) {
	if from != nil {
		conn, err := from.DialContext(ctx, "tcp", a.address())
		if failure, ok := errors.AsType[*Error](err); ok && failure.Failure == TargetUnreachable {
			return nil, a.fail(Unreachable, fmt.Errorf("%s %w", failure.Hop, failure.Err))
		}
		return conn, err
	}
	if line := a.settings.optional("proxycommand"); line != "" {
		return a.dialByCommand(ctx, line)
	}
	network := cmp.Or(map[string]string{"inet": "tcp4", "inet6": "tcp6"}[a.settings.get("addressfamily")], "tcp")
	sources, err := a.settings.sourceAddresses(ctx)
	if err != nil {
		return nil, a.fail(BadSettings, err)
	}
	for tries := a.settings.number("connectionattempts", 1); ; tries-- {
		var first error
		for _, source := range sources {
			conn, err := (&net.Dialer{LocalAddr: source}).DialContext(ctx, network, a.address())
			if err == nil {
				return conn, nil
			}
			first = cmp.Or(first, err)
		}
		if tries == 1 || !pause(ctx, time.Second) {
			return nil, a.fail(Unreachable, fmt.Errorf("cannot connect to %s: %w", a.address(), plainCause(first)))
		}
	}
}

func (a *attempt) dialByCommand(ctx context.Context, line string) (conn net.Conn, err error) {
	if a.settings.enabled("proxyusefdpass") {
		conn, err = a.newHelper(line).receiveSocket(ctx)
	} else {
		conn, err = a.newHelper(line).connectStreams()
	}
	if err != nil {
		return nil, a.fail(Unreachable, fmt.Errorf("its ProxyCommand failed: %w", err))
	}
	return conn, nil
}

// sourceAddresses reads BindAddress and BindInterface. Without either, its one address is nil.
func (s *settings) sourceAddresses(ctx context.Context) ([]net.Addr, error) {
	var sources []net.Addr
	switch address, device := s.get("bindaddress"), s.get("bindinterface"); {
	case address != "":
		found, _ := net.DefaultResolver.LookupIPAddr(ctx, address)
		for _, ip := range found {
			sources = append(sources, &net.TCPAddr{IP: ip.IP, Zone: ip.Zone})
		}
	case device != "":
		var found []net.Addr
		if card, err := net.InterfaceByName(device); err == nil {
			found, _ = card.Addrs()
		}
		for _, each := range found {
			if ip, ok := each.(*net.IPNet); ok {
				sources = append(sources, &net.TCPAddr{IP: ip.IP})
			}
		}
	default:
		return []net.Addr{nil}, nil
	}
	if len(sources) == 0 {
		return nil, errors.New("its BindAddress or BindInterface gives no address on this machine")
	}
	return sources, nil
}
