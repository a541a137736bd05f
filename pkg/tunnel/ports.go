package tunnel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"iter"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/kubectl-belay/belay/pkg/internal/safefile"
	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

// Both ranges are below those that systems give to outgoing connections, and below Kubernetes' node ports.
const (
	firstPassingPort = 20000
	firstLastingPort = 25000
	portRange        = 5000

	portsVersion = 1
	serveFolder  = "serve"
)

// portKey names what a port leads to.
type portKey struct {
	File    string `json:"file"`
	Cluster string `json:"cluster"`
	Forward string `json:"forward,omitempty"`
	// Namespace is that of a forward to a pod.
	Namespace string `json:"namespace,omitempty"`
}

// candidates gives every port of a range, from one that depends only on the key.
func (k portKey) candidates(first uint16) iter.Seq[uint16] {
	start := uint16(crc32.ChecksumIEEE(fmt.Appendf(nil, "%q", k)) % portRange)
	return func(yield func(uint16) bool) {
		for offset := range uint16(portRange) {
			if !yield(first + (start+offset)%portRange) {
				return
			}
		}
	}
}

// savedPorts is a stored format: see docs/formats.md.
type savedPorts struct {
	Version int         `json:"version"`
	Ports   []savedPort `json:"ports"`
}

type savedPort struct {
	Port uint16 `json:"port"`
	portKey
}

// SavedPortError is a port of a lasting scope that something else holds. It is an ErrLocalPort too.
type SavedPortError struct {
	// File is where the port is saved.
	File string
	Port uint16
	Err  error
}

func (e *SavedPortError) Error() string { return e.Err.Error() }
func (e *SavedPortError) Unwrap() error { return e.Err }

type serveFunc = func(context.Context, net.Conn)

// listenAgain takes the port that the key had last time. kubectl keys its HTTP cache on the URL, and
// never empties it, so even a passing scope would leave files behind for each new port.
func (s *Scope) listenAgain(key portKey, serve serveFunc) (address string, err error) {
	if s.options.Lasting {
		return s.listenOnSavedPort(key, serve)
	}
	_, address, err = s.listenOnFirst(key.candidates(firstPassingPort), nil, serve)
	return address, err
}

func (s *Scope) listenOnFirst(ports iter.Seq[uint16], taken []savedPort, serve serveFunc) (uint16, string, error) {
	err := ErrLocalPort
	for port := range ports {
		if slices.ContainsFunc(taken, func(saved savedPort) bool { return saved.Port == port }) {
			continue
		}
		var address string
		address, err = s.listeners.listen(port, serve)
		if err == nil {
			return port, address, nil
		}
	}
	return 0, "", err
}

// listenOnSavedPort never gives one key's port to another, so an old copy of a kubeconfig leads
// to its own cluster or to none.
func (s *Scope) listenOnSavedPort(key portKey, serve serveFunc) (string, error) {
	folder, err := userdir.State(serveFolder)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoFolder, err)
	}
	path := filepath.Join(folder, "ports.json")
	lock := flock.New(path + lockSuffix)
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	saved, err := readPorts(path)
	if err != nil {
		return "", err
	}

	if at := slices.IndexFunc(saved.Ports, func(each savedPort) bool { return each.portKey == key }); at >= 0 {
		address, err := s.listeners.listen(saved.Ports[at].Port, serve)
		if err != nil {
			return "", &SavedPortError{File: path, Port: saved.Ports[at].Port, Err: err}
		}
		return address, nil
	}
	port, address, err := s.listenOnFirst(key.candidates(firstLastingPort), saved.Ports, serve)
	if err != nil {
		return "", err
	}
	saved.Ports = append(saved.Ports, savedPort{port, key})
	content, err := json.MarshalIndent(saved, "", "  ")
	if err != nil {
		return "", err
	}
	return address, safefile.Replace(path, nil, append(content, '\n'))
}

func readPorts(path string) (savedPorts, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return savedPorts{Version: portsVersion}, nil
	}
	var saved savedPorts
	if err == nil {
		err = json.Unmarshal(content, &saved)
	}
	switch {
	case saved.Version > portsVersion:
		return saved, fmt.Errorf("the ports in %s were saved by a newer release of Belay", path)
	case err != nil:
		return saved, fmt.Errorf("the ports in %s cannot be read, so mend or remove it: %w", path, err)
	}
	saved.Version = portsVersion
	return saved, nil
}
