package tunnel

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/internal/safefile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const (
	markExtension = "belay/serve"
	markVersion   = 1
)

// Why a file is not written, for errors.Is.
var (
	ErrForeignFile = errors.New("it exists, and kubectl bastion serve did not write it")
	ErrEditedFile  = errors.New("it has been edited since kubectl bastion serve wrote it")
)

// mark says that Export wrote a file. It is a stored format: see docs/formats.md. kubectl keeps it when it
// rewrites the file, as it would not keep a comment, but also when it merges the file into another.
type mark struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	// SHA256 is that of the content, without the mark and the choices of context and namespace.
	SHA256 string `json:"sha256"`
}

// CheckExport says whether Export may write the file.
func CheckExport(path string) error {
	_, err := readExported(path)
	return err
}

// Export writes a flattened scope's overlay to a private file, which outlasts the scope. It replaces only a
// file that it wrote at that path, and keeps the context and the namespaces that were chosen there.
func (s *Scope) Export(path string) error {
	if !s.options.Flatten {
		return errors.New("only a flattened overlay stands alone")
	}
	earlier, err := readExported(path)
	if err != nil {
		return err
	}
	config, err := clientcmd.Load(s.summary.Overlay)
	if err != nil {
		return err
	}
	for _, cluster := range config.Clusters {
		// A plugin that is given this file must not look for its loopback port behind the bastion.
		kubeconfig.MarkDirect(cluster)
	}
	s.keepChoices(config, earlier)
	encoded, err := json.Marshal(mark{markVersion, realPath(path), digestOf(config)})
	if err != nil {
		return err
	}
	config.Extensions[markExtension] = &runtime.Unknown{Raw: encoded}
	content, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	if len(earlier.Contexts) == 0 {
		return safefile.Create(path, content)
	}
	return safefile.Replace(path, nil, content)
}

// readExported gives an empty configuration where there is no file.
func readExported(path string) (*clientcmdapi.Config, error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(path))
		return clientcmdapi.NewConfig(), err
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, ErrForeignFile
	}
	// This loader has limits, and keeps keys out of its errors.
	if _, err := kubeconfig.Load(path); err != nil {
		return nil, ErrForeignFile
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.Load(content)
	if err != nil {
		return nil, ErrForeignFile
	}
	return config, checkMark(config, path)
}

func checkMark(config *clientcmdapi.Config, path string) error {
	var found mark
	if raw, marked := config.Extensions[markExtension].(*runtime.Unknown); marked {
		_ = json.Unmarshal(raw.Raw, &found) // a damaged mark is none
	}
	switch {
	case found.Version > markVersion:
		return fmt.Errorf("%w: a newer release did", ErrForeignFile)
	case found.Version != markVersion || found.Path != realPath(path):
		return ErrForeignFile
	case found.SHA256 != digestOf(config):
		return ErrEditedFile
	}
	return nil
}

func digestOf(config *clientcmdapi.Config) string {
	unmarked := config.DeepCopy()
	delete(unmarked.Extensions, markExtension)
	sum := sha256.Sum256(writeWithoutChoices(unmarked))
	return hex.EncodeToString(sum[:])
}

// realPath is the same however the file's folder was reached.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return path
	}
	return filepath.Join(folder, filepath.Base(path))
}
