package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

const maxFileSize = 64 << 20

// ErrNotFound means that none of the files exists.
var ErrNotFound = errors.New("no kubeconfig was found")

// Config is one or more files, merged as kubectl merges them: the first to define a name wins.
// It is safe for concurrent use.
type Config struct {
	merged *clientcmdapi.Config
	files  []*file
}

type file struct {
	path   string
	config *clientcmdapi.Config
	// document is parsed on demand, since only a message needs line numbers.
	document func() (*yamledit.Document, error)
}

// Load reads the files, passing over those that do not exist. A file that kubectl would
// reject gives an *InvalidError.
func Load(paths ...string) (*Config, error) {
	config := Empty()
	for _, path := range paths {
		if path == "" {
			continue
		}
		content, err := readFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := config.add(path, content); err != nil {
			return nil, err
		}
	}
	if len(config.files) == 0 {
		return nil, ErrNotFound
	}
	return config, nil
}

// Read is Load for a stream. Relative paths in it start from the folder of name.
func Read(name string, from io.Reader) (*Config, error) {
	content, err := readAll(name, from)
	if err != nil {
		return nil, err
	}
	config := Empty()
	if err := config.add(name, content); err != nil {
		return nil, err
	}
	return config, nil
}

// Empty is the configuration of someone who gives everything in flags.
func Empty() *Config { return &Config{merged: clientcmdapi.NewConfig()} }

func readFile(path string) ([]byte, error) {
	opened, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if err != nil {
		return nil, unreadable(path, err)
	}
	defer opened.Close()
	return readAll(path, opened)
}

func readAll(name string, from io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, maxFileSize+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(content) > maxFileSize {
		return nil, &InvalidError{Position{File: name}, fmt.Sprintf("it is larger than %d MiB", maxFileSize>>20)}
	}
	return content, nil
}

func (c *Config) add(path string, content []byte) error {
	f := &file{path: path, document: sync.OnceValues(func() (*yamledit.Document, error) { return yamledit.Parse(content) })}
	var err error
	if f.config, err = clientcmd.Load(content); err != nil {
		return explain(f, content, err)
	}
	for _, cluster := range f.config.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range f.config.AuthInfos {
		user.LocationOfOrigin = path
	}
	for _, context := range f.config.Contexts {
		context.LocationOfOrigin = path
	}
	if err := clientcmd.ResolveLocalPaths(f.config); err != nil {
		return unreadable(path, err)
	}
	c.files = append(c.files, f)
	c.merged.CurrentContext = cmp.Or(c.merged.CurrentContext, f.config.CurrentContext)
	addMissing(c.merged.Clusters, f.config.Clusters)
	addMissing(c.merged.AuthInfos, f.config.AuthInfos)
	addMissing(c.merged.Contexts, f.config.Contexts)
	return nil
}

func addMissing[Entry any](to, from map[string]*Entry) {
	for name, entry := range from {
		if _, defined := to[name]; !defined {
			to[name] = entry
		}
	}
}

// Files lists the files that were read, in order.
func (c *Config) Files() []string {
	paths := make([]string, len(c.files))
	for i, f := range c.files {
		paths[i] = f.path
	}
	return paths
}

// CurrentContext may be empty, or name no context.
func (c *Config) CurrentContext() string { return c.merged.CurrentContext }

// Contexts gives the contexts' names, sorted.
func (c *Config) Contexts() []string { return slices.Sorted(maps.Keys(c.merged.Contexts)) }

// Clusters gives the clusters' names, sorted.
func (c *Config) Clusters() []string { return slices.Sorted(maps.Keys(c.merged.Clusters)) }
