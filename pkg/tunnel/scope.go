package tunnel

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/kubectl-belay/belay/pkg/tunnel/internal/pods"
)

// Scope is an open tunnel. Close it after the command has exited.
type Scope struct {
	options   Options
	files     scopeFiles
	lock      *flock.Flock
	summary   summary
	listeners *listeners
	// clusters has the target's first.
	clusters  []*cluster
	forwards  []Listening
	podClient func() (*pods.Client, error)
	spare     spare
	// prepared is closed once every field is set, and reached once the target's server has taken a connection.
	prepared, reached chan struct{}
}

// Open returns once the API server and every target have taken a connection. The context bounds
// only that. It dials nothing until all that could be wrong on this machine has been ruled out.
func Open(ctx context.Context, options Options) (*Scope, error) {
	s, err := Prepare(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := s.Probe(ctx); err != nil {
		_, _ = s.Close()
		return nil, err
	}
	return s, nil
}

// Prepare is the first half of Open: it listens, writes the overlay, and dials nothing. A connection to
// the target's server waits until Probe has reached it.
func Prepare(ctx context.Context, options Options) (*Scope, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	s := &Scope{options: options, listeners: newListeners(ctx)}
	s.prepared = make(chan struct{})
	s.reached = make(chan struct{})
	if err := s.prepare(); err != nil {
		s.listeners.close()
		return nil, err
	}
	close(s.prepared)
	return s, nil
}

func (s *Scope) prepare() (err error) {
	s.summary.Files, err = listable(s.options.Files)
	if err != nil {
		return err
	}
	s.addClusters()
	if err := s.listenForForwards(); err != nil {
		return err
	}
	if err := s.listenForClusters(); err != nil {
		return err
	}
	s.summarize()
	s.summary.Overlay, err = s.newOverlay()
	if err != nil {
		return err
	}
	return s.writeFiles()
}

// dialTarget connects a client to the target's server.
func (s *Scope) dialTarget(ctx context.Context, network, address string) (net.Conn, error) {
	select {
	case <-s.reached:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if conn, found := s.spare.take(); found {
		return conn, nil
	}
	return s.options.Dial(ctx, network, address)
}

// listable makes paths absolute, since the command may change its folder.
func listable(files []string) ([]string, error) {
	var absolute []string
	for _, file := range files {
		file, err := filepath.Abs(file)
		if err != nil {
			return nil, err
		}
		if strings.ContainsRune(file, os.PathListSeparator) {
			return nil, fmt.Errorf("%s cannot be listed in %s, because its path holds %q",
				file, envKubeconfig, os.PathListSeparator)
		}
		absolute = append(absolute, file)
	}
	return absolute, nil
}

// Close ends the tunnel. If the command saved anything but a context or namespace choice into
// the overlay, kept is the path of a copy.
func (s *Scope) Close() (kept string, err error) {
	for _, c := range s.clusters {
		if c.port != "" && !s.options.Lasting {
			forgetDiscovery(c.port)
		}
	}
	s.listeners.close()
	s.spare.discard()
	kept, err = s.files.retire(s.summary.Overlay)
	if err != nil {
		_ = s.lock.Close() // its file stays, so that a sweep tries again
		return "", err
	}
	return kept, s.files.unlock(s.lock)
}
