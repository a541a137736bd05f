package kubeconfigaudit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/netip"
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
		files = append(files, distribution.AdminKubeconfig)
	}
	return append(files, "/var/lib/kubernetes/admin.kubeconfig", "/root/admin.kubeconfig", "admin.kubeconfig")
}

var errNoFile = errors.New("none of the files exists")

// The marks part the answer from whatever a login script prints.
const (
	connectionMark = "--- belay: the connection follows ---"
	fileMark       = "--- belay: the file follows ---"
	folderMark     = "--- belay: the folder follows ---"
)

// readAsLogin prints the first file that exists or, if it may not, the folder that relative paths start from.
// It is one line, since the login shell may be one that takes no line break in quotes.
const readAsLogin = `echo '` + connectionMark + `'; echo "$SSH_CONNECTION"; ` +
	`for file; do if [ -r "$file" ]; then echo '` + fileMark + `'; exec cat "$file"; fi; ` +
	`[ ! -e "$file" ] || break; done; echo '` + folderMark + `'; pwd`

const readAsRoot = `read_first() { for file; do [ ! -f "$file" ] || exec cat "$file"; done; }`

// adminFile is a control plane's admin kubeconfig.
type adminFile struct {
	content string
	// address is the machine's own for the SSH connection, or "".
	address string
}

// askPassword gives the one for sudo. It is nil where nobody can be asked.
type askPassword func(context.Context) ([]byte, error)

// readFirst gives the first of the files that exists. It becomes root only where the login cannot read that.
func readFirst(ctx context.Context, machine rootshell.Runner, password askPassword, files []string) (adminFile, error) {
	output := capped.Buffer{Limit: maxFetchedSize}
	command := shellescape.QuoteCommand(append([]string{"sh", "-c", readAsLogin, "sh"}, files...))
	// The time that a person takes over a password is not the machine's.
	bounded, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	err := machine.Run(bounded, command, nil, &output, io.Discard)
	if err != nil {
		return adminFile{}, err
	}
	file := adminFile{address: ownAddress(output.String())}
	_, content, found := strings.Cut(output.String(), fileMark+"\n")
	if !found {
		_, home, _ := strings.Cut(output.String(), folderMark+"\n")
		content, err = readFirstAsRoot(ctx, machine, password, strings.TrimSuffix(home, "\n"), files)
	}
	file.content = content
	return file, err
}

// ownAddress reads $SSH_CONNECTION, which has the client's address and port, and then the server's.
func ownAddress(output string) string {
	_, rest, _ := strings.Cut(output, connectionMark+"\n")
	line, _, _ := strings.Cut(rest, "\n")
	fields := strings.Fields(line)
	if len(fields) != 4 {
		return ""
	}
	address, err := netip.ParseAddr(fields[2])
	// A zone names a network card of that machine, not of this one.
	if err != nil || address.Zone() != "" {
		return ""
	}
	return address.Unmap().String()
}

func readFirstAsRoot(
	ctx context.Context, machine rootshell.Runner, password askPassword, home string, files []string,
) (string, error) {
	read := rootshell.Command{"read_first"}
	for _, file := range files {
		if !path.IsAbs(file) {
			file = path.Join(home, file)
		}
		read = append(read, file)
	}
	root, err := rootshell.Open(ctx, machine, password, readAsRoot)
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
