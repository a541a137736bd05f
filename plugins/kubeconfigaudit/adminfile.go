package kubeconfigaudit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/internal/capped"
	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/internal/rootshell"
)

const maxFetchedSize = 4 << 20

// adminFiles are those of kubeadm, of the other distributions, and of clusters that were built by hand.
func adminFiles() []string {
	files := []string{"/etc/kubernetes/admin.conf"}
	for _, distribution := range distros.All() {
		if distribution.AdminKubeconfig != "" {
			files = append(files, distribution.AdminKubeconfig)
		}
	}
	return append(files, "/var/lib/kubernetes/admin.kubeconfig", "/root/admin.kubeconfig", "admin.kubeconfig")
}

var errNoFile = errors.New("none of the files exists")

// The marks part the answer from whatever a login script prints.
const (
	fileMark   = "--- belay: the file follows ---"
	folderMark = "--- belay: the folder follows ---"
)

// readAsLogin prints the first file that exists or, if it may not, the folder that relative paths start from.
// It is one line, since the login shell may be one that takes no line break in quotes.
const readAsLogin = `for file; do if [ -r "$file" ]; then echo '` + fileMark + `'; exec cat "$file"; fi; ` +
	`[ ! -e "$file" ] || break; done; echo '` + folderMark + `'; pwd`

const readAsRoot = `read_first() { for file; do [ ! -f "$file" ] || exec cat "$file"; done; }`

// readFirst gives the first of the files that exists. It becomes root only where the login cannot read that.
func readFirst(ctx context.Context, machine rootshell.Runner, files []string) (string, error) {
	output := capped.Buffer{Limit: maxFetchedSize}
	command := shellescape.QuoteCommand(append([]string{"sh", "-c", readAsLogin, "sh"}, files...))
	if err := machine.Run(ctx, command, nil, &output, io.Discard); err != nil {
		return "", err
	}
	if _, content, found := strings.Cut(output.String(), fileMark+"\n"); found {
		return content, nil
	}

	_, home, _ := strings.Cut(output.String(), folderMark+"\n")
	read := rootshell.Command{"read_first"}
	for _, file := range files {
		if !path.IsAbs(file) {
			file = path.Join(strings.TrimSuffix(home, "\n"), file)
		}
		read = append(read, file)
	}
	root, err := rootshell.Open(ctx, machine, nil, readAsRoot)
	if err != nil {
		return "", err
	}
	defer root.Close()
	results, err := root.Run(ctx, fetchTimeout, rootshell.Task{read})
	switch {
	case err != nil:
		return "", err
	case results[0] == rootshell.Result{}:
		return "", errNoFile
	case len(results[0].Stdout) > maxFetchedSize:
		return "", bytes.ErrTooLarge
	}
	return results[0].Stdout, results[0].Err()
}
