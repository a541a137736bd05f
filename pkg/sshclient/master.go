package sshclient

import (
	"context"
	"errors"
	"slices"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/mux"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/openssh"
)

// masterUse says which hops may be reached through the user's ControlMaster.
type masterUse int

const (
	masterForNone masterUse = iota
	masterForJumps
	masterForAny
)

// shortcut is a ControlMaster, and the position of the first hop after it. The zero value is none.
type shortcut struct {
	client *Client
	next   int
}

// masterCandidates gives the leading hosts for which a ControlMaster will do. One was checked against other
// known_hosts than a KnownHostsFile, and logged in with other keys than an IdentityFile.
func (c *chain) masterCandidates(hosts []host, masters masterUse) []host {
	switch {
	case masters == masterForNone || c.dialer.options.KnownHostsFile != "":
		return nil
	case masters == masterForJumps || c.login.IdentityFile != "":
		return hosts[:len(hosts)-1]
	default:
		return hosts
	}
}

// furthestMaster attaches to the furthest master that is running, and starts those after it that ssh would.
func (c *chain) furthestMaster(ctx context.Context, hosts []host) (shortcut, error) {
	reached := c.runningMaster(ctx, hosts)
	if !c.dialer.canHandOver() {
		return reached, nil
	}
	for position := reached.next; position < len(hosts); position++ {
		if !openssh.Persists(hosts[position].settings) {
			// ssh hands no option on to a jump, so it would judge this host's key by other rules than ours.
			if c.dialer.options.AcceptNew || hosts[position].settings.Disabled("stricthostkeychecking") {
				break
			}
			continue
		}
		starter := c.newHandshake(hosts[position], position, nil)
		client, err := starter.run(ctx, starter.startMaster)
		if errors.Is(err, errNoMaster) {
			break
		}
		if reached.client != nil {
			_ = reached.client.Close()
		}
		if err != nil {
			return shortcut{}, err
		}
		reached = shortcut{client, position + 1}
	}
	return reached, nil
}

func (c *chain) runningMaster(ctx context.Context, hosts []host) shortcut {
	for position, host := range slices.Backward(hosts) {
		path := host.settings.Optional("controlpath")
		if path == "" {
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, host.timeout)
		master, err := mux.Attach(bounded, path)
		cancel()
		if err == nil {
			return shortcut{newClient(masterCarrier{master}, host), position + 1}
		}
	}
	return shortcut{}
}

// errNoMaster leaves the hop to a login of our own, which works or names the cause exactly.
var errNoMaster = errors.New("ssh started no master")

// startMaster fails for good only where a second try would ask the person again, or double their wait.
func (h *handshake) startMaster(ctx context.Context) (carrier, error) {
	master, err := openssh.StartPersistent(ctx, h.sshLogin())
	if err == nil {
		return masterCarrier{master}, nil
	}
	if h.sshPrompts() == openssh.PushOnly {
		h.noteRejection(err)
	}
	failure, exited := errors.AsType[*openssh.Failure](err)
	switch {
	case !exited:
		return nil, err
	case failure.Cause == openssh.Rejected && h.canPrompt(),
		failure.Cause == openssh.KeyUnknown && h.canPrompt(),
		failure.Cause == openssh.TimedOut:
		return nil, h.explainSSH(err, nil)
	default:
		return nil, errNoMaster
	}
}
