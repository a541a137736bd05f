package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubectl-belay/belay/pkg/tunnel/internal/pods"
)

// Scope is an open tunnel. Close it after the command has exited.
type Scope struct {
	options   Options
	files     scopeFiles
	release   func()
	summary   summary
	listeners *listeners
	// apiPort is the local address of the API server, in ModePort.
	apiPort   string
	forwards  []Listening
	podClient func() (*pods.Client, error)
	// opened is closed once every field is set, for a connection that comes before that.
	opened chan struct{}
}

// Open returns once the API server and every target have taken a connection. The context bounds
// only that. It dials nothing until all that could be wrong on this machine has been ruled out.
func Open(ctx context.Context, options Options) (*Scope, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	target := options.Target
	s := &Scope{options: options, listeners: newListeners(ctx), opened: make(chan struct{}), summary: summary{
		Version: summaryVersion, Route: options.Route,
		Context: target.Name, Cluster: target.Context.Cluster, Address: target.Address(),
	}}
	if err := s.open(ctx); err != nil {
		s.listeners.close()
		return nil, err
	}
	close(s.opened)
	return s, nil
}

func (s *Scope) open(ctx context.Context) (err error) {
	s.summary.Files, err = listable(s.options.Files)
	if err != nil {
		return err
	}
	if err := s.listenForForwards(); err != nil {
		return err
	}
	if err := s.listenForAPI(); err != nil {
		return err
	}
	s.summary.Overlay, err = s.newOverlay()
	if err != nil {
		return err
	}
	if err := s.probe(ctx); err != nil {
		return err
	}
	return s.writeFiles()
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

// listenForAPI starts the proxy in either mode: Terraform, forwards to pods and plugins inside the scope use it.
func (s *Scope) listenForAPI() (err error) {
	options := s.options
	if options.Dial == nil {
		return nil
	}
	admitted := proxy{}
	for _, address := range options.AllowHosts {
		admitted[address] = options.DialHost
	}
	if options.Mode == ModePort {
		server := options.Dial.to(s.summary.Address)
		s.apiPort, err = s.listeners.listen(0, s.carry(server, func(err error) error { return err }))
		if err != nil {
			return err
		}
		// A Terraform provider that reads the overlay asks the proxy for this port.
		admitted[s.apiPort] = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return options.Dial(ctx, network, s.summary.Address)
		}
	}
	if options.Outer != nil && len(admitted) == 0 {
		s.summary.Proxy = options.Outer.proxy
		return nil
	}
	admitted[s.summary.Address] = options.Dial
	address, err := s.listeners.listen(0, admitted.serve)
	s.summary.Proxy = "http://" + address
	return err
}

// Close ends the tunnel. If the command saved anything but a context or namespace choice into
// the overlay, kept is the path of a copy.
func (s *Scope) Close() (kept string, err error) {
	s.listeners.close()
	if s.apiPort != "" {
		forgetDiscovery(s.apiPort)
	}
	kept, err = s.files.retire(s.summary.Overlay)
	s.release()
	if err == nil {
		err = os.Remove(s.files.lock())
	}
	if errors.Is(err, os.ErrNotExist) { // a sweep came first
		err = nil
	}
	return kept, err
}
