package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/kubectl-belay/belay/internal/cause"
)

const (
	loopback = "127.0.0.1"
	// acceptPause keeps a listener from spinning while the process is out of file descriptors.
	acceptPause = 50 * time.Millisecond
)

// listeners are a scope's loopback ports. They and their connections end together.
type listeners struct {
	life context.Context
	end  context.CancelFunc
	open []net.Listener
}

// newListeners outlives ctx: a Ctrl-C must not cut off a command that is still cleaning up.
func newListeners(ctx context.Context) *listeners {
	l := new(listeners)
	l.life, l.end = context.WithCancel(context.WithoutCancel(ctx))
	return l
}

// listen takes a free port for 0, and gives the address. Connections are closed when serve returns.
func (l *listeners) listen(port uint16, serve func(context.Context, net.Conn)) (string, error) {
	listener, err := new(net.ListenConfig).Listen(l.life, "tcp", fmt.Sprint(loopback, ":", port))
	if err != nil {
		return "", fmt.Errorf("%w %d: %w", ErrLocalPort, port, cause.Root(err))
	}
	l.open = append(l.open, listener)
	go func() {
		for {
			client, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(acceptPause)
				continue
			}
			go func() {
				defer client.Close()
				defer context.AfterFunc(l.life, func() { _ = client.Close() })()
				serve(l.life, client)
			}()
		}
	}()
	return listener.Addr().String(), nil
}

func (l *listeners) close() {
	l.end()
	for _, listener := range l.open {
		_ = listener.Close()
	}
}
