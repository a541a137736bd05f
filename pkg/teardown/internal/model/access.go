package model

import (
	"context"
	"fmt"
	"io"
	"net"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/internal/hint"
)

// DialFunc connects to an address.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Access leads to a cluster and its machines.
type Access struct {
	Config *rest.Config
	// Dial reaches the cluster's private addresses, such as its other API servers.
	// With nil, they are dialled directly.
	Dial DialFunc
	// Bastion names the way that Config and Dial take. It is empty for a direct one.
	Bastion string
	// WayTo leads to a node's machine. address is its InternalIP, if it has one.
	WayTo func(ctx context.Context, node, address string) Way
	// Report, if set, hears of a long wait. It may be called concurrently.
	Report func(Event)
}

// Machine is a verified login on a node's machine, such as an *sshclient.Client.
type Machine interface {
	Run(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	Close() error
}

// Way leads to one machine.
type Way struct {
	// Dest names the machine as `teardown host` would take it.
	Dest string
	// Connect makes a new login each time.
	Connect func(context.Context) (Machine, error)
	// Password is called only where sudo needs one. With nil, such a machine is Forbidden.
	Password func(context.Context) ([]byte, error)
	// Trace, if set, hears of each call that is made on the machine, before it is made. No argument is a secret.
	Trace func(function string, args []string)
}

// HintError is an error with what to do about it. Way.Connect may give one.
type HintError = hint.Error

// Announce tells Access.Report, if there is one, of a wait in the preflight.
func Announce(access Access, node, waitingFor string) {
	if access.Report != nil {
		access.Report(Event{Node: node, Step: StepPreflight, WaitingFor: waitingFor})
	}
}

// Transfer gives the function that hears of each piece's bytes, and reports how far a long copy has come.
func Transfer(report func(Event), node string, step Step, total int64) func(bytes int) {
	var done int64
	return func(bytes int) {
		done += int64(bytes)
		copied := fmt.Sprintf("the copy: %d of %d MiB", min(done, total)>>20, total>>20)
		if total >= 1<<20 {
			report(Event{Node: node, Step: step, WaitingFor: copied, Routine: true})
		}
	}
}
