package tunnel

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/internal/safefile"
)

// Shells and IDEs outlive a lasting scope. The context and the namespaces that they have chosen must
// outlive it too, or a restart would move them to another cluster.

// keepChoices leaves no current context where the one that was chosen is not served any more.
func (s *Scope) keepChoices(config, earlier *clientcmdapi.Config) {
	switch {
	case len(earlier.Contexts) == 0 || s.options.Named.Context:
	case config.Contexts[earlier.CurrentContext] != nil:
		config.CurrentContext = earlier.CurrentContext
	default:
		config.CurrentContext = ""
	}
	for name, context := range config.Contexts {
		named := name == s.options.Target.Name && s.options.Named.Namespace
		if before := earlier.Contexts[name]; before != nil && !named {
			context.Namespace = before.Namespace
		}
	}
}

// choices is a stored format: see docs/formats.md.
func (f scopeFiles) choices() string {
	return filepath.Join(string(f), "..", "..", serveFolder, filepath.Base(f.overlay()))
}

// saveChoices does nothing for a scope that is not lasting, or whose overlay is gone or cannot be read.
func (f scopeFiles) saveChoices() error {
	if !f.isLasting() {
		return nil
	}
	overlay, err := clientcmd.LoadFromFile(f.overlay())
	if err != nil {
		return nil //nolint:nilerr // it holds no choice then
	}
	choices := clientcmdapi.Config{CurrentContext: overlay.CurrentContext, Contexts: overlay.Contexts}
	content, err := clientcmd.Write(choices)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.choices()), 0o700); err != nil {
		return err
	}
	return safefile.Replace(f.choices(), nil, content)
}

// overlayWithChoices gives what a scope's overlay starts as.
func (s *Scope) overlayWithChoices(files scopeFiles) ([]byte, error) {
	if !s.options.Lasting {
		return s.summary.Overlay, nil
	}
	// The overlay of a run that was killed may not have been swept yet.
	if err := files.saveChoices(); err != nil {
		return nil, err
	}
	earlier, err := clientcmd.LoadFromFile(files.choices())
	if errors.Is(err, fs.ErrNotExist) {
		return s.summary.Overlay, nil
	}
	if err != nil {
		return nil, err
	}
	overlay, err := clientcmd.Load(s.summary.Overlay)
	if err != nil {
		return nil, err
	}
	s.keepChoices(overlay, earlier)
	return encode(overlay)
}
