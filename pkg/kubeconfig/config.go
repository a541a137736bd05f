package kubeconfig

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ErrNotFound means that none of the files exists.
var ErrNotFound = errors.New("no kubeconfig was found")

// Config is one or more files, merged as kubectl merges them: the first to define a name wins.
// It is safe for concurrent use.
type Config struct {
	merged *clientcmdapi.Config
	files  []*file
}

// Load reads the files, passing over repeats and those that do not exist. A file that kubectl
// would reject gives an *InvalidError.
func Load(paths ...string) (*Config, error) {
	config := Empty()
	for i, path := range paths {
		if path == "" || slices.Contains(paths[:i], path) {
			continue
		}
		content, err := readSettled(path)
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

func (c *Config) add(path string, content []byte) error {
	f, err := parse(path, content)
	if err == nil {
		c.merge(f)
	}
	return err
}

func (c *Config) merge(f *file) {
	c.files = append(c.files, f)
	c.merged.CurrentContext = cmp.Or(c.merged.CurrentContext, f.config.CurrentContext)
	addMissing(c.merged.Clusters, f.config.Clusters)
	addMissing(c.merged.AuthInfos, f.config.AuthInfos)
	addMissing(c.merged.Contexts, f.config.Contexts)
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

// Uses gives the name of the cluster or the user that a context names. A context uses itself.
func (c *Config) Uses(context string, kind Kind) string {
	entry := c.merged.Contexts[context]
	switch {
	case entry == nil:
		return ""
	case kind == KindCluster:
		return entry.Cluster
	case kind == KindUser:
		return entry.AuthInfo
	}
	return context
}

// FileOf gives the file whose entry is in force, or "" where none defines it.
func (c *Config) FileOf(kind Kind, name string) string {
	if f := c.definer(kind, name); f != nil {
		return f.path
	}
	return ""
}

func (c *Config) definer(kind Kind, name string) *file {
	for _, f := range c.files {
		if f.defines(kind, name) {
			return f
		}
	}
	return nil
}

// FilesWithSecrets lists the files that hold a key, a token or a password.
func (c *Config) FilesWithSecrets() []string {
	var paths []string
	for _, f := range c.files {
		if slices.ContainsFunc(slices.Collect(maps.Values(f.config.AuthInfos)), func(user *clientcmdapi.AuthInfo) bool {
			return len(user.ClientKeyData) > 0 || user.Token != "" || user.Password != "" || user.AuthProvider != nil
		}) {
			paths = append(paths, f.path)
		}
	}
	return paths
}
