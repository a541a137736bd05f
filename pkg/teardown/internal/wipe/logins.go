// Package wipe holds what every flow does with a machine: logging in, looking at it, and the steps that clean it.
package wipe

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// MaxLogins stays under sshd's default limit of 10 at once.
const MaxLogins = 8

// Login is root on a machine. It is for one goroutine at a time.
type Login struct {
	*machine.Machine
	way  model.Way
	open remote.Opener
	// mutex lets any goroutine Dial while a reboot replaces the client.
	mutex  sync.Mutex
	client model.Machine
}

// Dial connects from the machine. It works throughout the machine's teardown.
func (l *Login) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	l.mutex.Lock()
	client := l.client
	l.mutex.Unlock()
	return client.DialContext(ctx, network, address)
}

// Close ends the login, and a claim that was taken through it.
func (l *Login) Close() {
	l.Machine.Close()
	_ = l.client.Close()
}

// again logs in anew, with the same record and claim.
func (l *Login) again(ctx context.Context) (*Login, error) {
	return logIn(ctx, l.way, l.open, l.Through)
}

func logIn(
	ctx context.Context, way model.Way, open remote.Opener, wrap func(*remote.Conn) *machine.Machine,
) (*Login, error) {
	client, err := way.Connect(ctx)
	if err != nil {
		return nil, err
	}
	shell, err := open(ctx, client, way)
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	return &Login{Machine: wrap(remote.NewConn(shell, way.Trace)), way: way, open: open, client: client}, nil
}

// Logins are those of one teardown, by node. They last from the preflight to its end, so that nobody is asked
// for a password twice. It is safe for concurrent use, but not for the same node.
type Logins struct {
	open remote.Opener

	mutex  sync.Mutex
	byNode map[string]*Login
	// failures are kept, so that a second look does not wait again for a machine that is skipped.
	failures map[string]error
	others   []io.Closer
}

// NewLogins has none yet.
func NewLogins(open remote.Opener) *Logins {
	return &Logins{open: open, byNode: map[string]*Login{}, failures: map[string]error{}}
}

// Fresh gives others, which open their shells in the same way, and have no login yet.
func (l *Logins) Fresh() *Logins { return NewLogins(l.open) }

// Of gives the login to a machine that has been read.
func (l *Logins) Of(m inventory.Machine) *Login {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.byNode[m.Login]
}

// CloseWith has Close end another connection too.
func (l *Logins) CloseWith(other io.Closer) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.others = append(l.others, other)
}

// Close ends them all.
func (l *Logins) Close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, login := range l.byNode {
		login.Close()
	}
	for _, other := range l.others {
		_ = other.Close()
	}
}

// Read logs in, unless an earlier login still works, and reads what the machine says of itself.
func (l *Logins) Read(ctx context.Context, node string, way model.Way, owner machine.Owner) inventory.Machine {
	found := inventory.Machine{Visited: true, Login: node, Dest: way.Dest}
	login, err := l.connect(ctx, node, way)
	if err != nil {
		found.Failure = err
		return found
	}
	found.Facts, found.Failure = login.Inspect(ctx, owner)
	return found
}

func (l *Logins) connect(ctx context.Context, node string, way model.Way) (*Login, error) {
	l.mutex.Lock()
	earlier, failure := l.byNode[node], l.failures[node]
	l.mutex.Unlock()
	wrap := machine.New
	switch {
	case failure != nil:
		return nil, failure
	case earlier != nil && earlier.way.Dest == way.Dest && earlier.Ping(ctx) == nil:
		return earlier, nil
	case earlier != nil:
		earlier.Close()
		wrap = earlier.Through
	}
	login, err := logIn(ctx, way, l.open, wrap)

	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err != nil {
		l.failures[node] = err
		return nil, err
	}
	l.byNode[node] = login
	return login, nil
}

// Resolve gives the addresses of a name as a machine sees it.
func (l *Logins) Resolve(ctx context.Context, m inventory.Machine, name string) []string {
	return l.Of(m).Resolve(ctx, name)
}

// Dialers lead into the cluster's network: the bastion's, and then the first of the nodes that has been surveyed.
func (l *Logins) Dialers(access model.Access, nodes []inventory.Node) []model.DialFunc {
	for _, n := range nodes {
		if n.Machine.Surveyed {
			return []model.DialFunc{access.Dial, l.Of(n.Machine).Dial}
		}
	}
	return []model.DialFunc{access.Dial}
}
