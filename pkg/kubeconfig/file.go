package kubeconfig

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// file never changes once it is parsed.
type file struct {
	path   string
	config *clientcmdapi.Config
	// document is nil where the file is empty, or in a form that only client-go's parser takes.
	document *yamledit.Document
}

func readFile(path string) ([]byte, error) {
	opened, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if err != nil {
		return nil, unreadable(path, err)
	}
	defer opened.Close()
	if info, err := opened.Stat(); err == nil && info.Size() > maxFileSize {
		return nil, tooLarge(path)
	}
	return readAll(path, opened)
}

func readAll(name string, from io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, maxFileSize+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(content) > maxFileSize {
		return nil, tooLarge(name)
	}
	return content, nil
}

// parse fails with an *InvalidError.
func parse(path string, content []byte) (*file, error) {
	f, err := decode(path, content)
	if _, overLimit := errors.AsType[*InvalidError](err); overLimit {
		return nil, err
	} else if err != nil {
		return nil, explain(f, content, err)
	}
	if isFlattened(f, content) {
		if invalid := explain(f, content, errors.New("it has no contexts")); invalid.Mendable {
			return nil, invalid
		}
	}
	return f, nil
}

// isFlattened is true where no-break spaces stand for indentation. YAML takes them for part of the keys,
// so the file loads, but as entries with no names.
func isFlattened(f *file, content []byte) bool {
	named := func(name string) bool { return name != "" }
	return !slices.ContainsFunc(f.names(KindContext), named) && bytes.Contains(content, []byte("\u00a0"))
}

// decode's error may quote secrets, unless it is an *InvalidError. The file comes with it.
func decode(path string, content []byte) (*file, error) {
	f := &file{path: path}
	err := checkText(path, content)
	if err != nil {
		return f, err
	}
	f.document, err = yamledit.Parse(content)
	if err != nil && strings.Contains(err.Error(), "exceeded max depth") {
		return f, tooDeep(path)
	}
	if f.document != nil {
		err = checkExtent(path, f.document.Measure())
		if err != nil {
			return f, err
		}
	}
	f.config, err = clientcmd.Load(content)
	if err != nil {
		return f, err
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
		return f, unreadable(path, err)
	}
	return f, nil
}
