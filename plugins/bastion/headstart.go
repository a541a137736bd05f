package bastion

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/util/homedir"

	"github.com/kubectl-belay/belay/pkg/tunnel"
)

// headStartTime is well within kubectl's own timeouts, the shortest of which is 10 s.
const headStartTime = 5 * time.Second

// readingVerbs print nothing, and change nothing, before the server has answered.
var readingVerbs = []string{"get", "describe", "logs", "events"}

// quietFlags name no file, start no clock, and make kubectl print nothing of its own.
// -f is apart: it is --follow for logs.
var quietFlags = []string{
	"-A", "-L", "-c", "-l", "-n", "-o", "-p", "-w",
	"--all-containers", "--all-namespaces", "--as", "--as-group", "--cluster", "--container", "--context",
	"--field-selector", "--follow", "--for", "--ignore-not-found", "--label-columns", "--namespace", "--no-headers",
	"--output", "--prefix", "--previous", "--raw", "--selector", "--show-labels", "--since", "--sort-by", "--tail",
	"--timestamps", "--types", "--watch",
}

// canStartEarly says whether kubectl is sure to do nothing but wait for the tunnel.
func canStartEarly(kubectl program, args []string, options tunnel.Options) bool {
	onlyAPI := options.Dial != nil && options.Outer == nil && len(options.Forwards)+len(options.AllowHosts) == 0
	// A credential plugin runs, and kubectl asks for a missing credential, before it connects.
	user := options.Target.User
	isSilent := user != nil && user.Exec == nil && user.AuthProvider == nil &&
		(len(user.ClientCertificateData) > 0 || user.ClientCertificate+user.Token+user.TokenFile != "")
	return onlyAPI && isSilent && onlyReads(args) && isKubectlItself(kubectl.path)
}

func onlyReads(args []string) bool {
	if !slices.Contains(readingVerbs, args[0]) {
		return false
	}
	for _, word := range args[1:] {
		if strings.Contains(word, "-file") { // as in -o jsonpath-file=/dev/stdin
			return false
		}
		if strings.HasPrefix(word, "-") && !isQuietFlag(args[0], word) {
			return false
		}
	}
	return true
}

func isQuietFlag(verb, word string) bool {
	name, _, _ := strings.Cut(word, "=")
	hasValueJoined := len(word) > 2 && strings.ContainsAny(word[1:2], "Lclno") // as in -owide
	return slices.Contains(quietFlags, name) || hasValueJoined || verb == "logs" && word == "-f"
}

// isKubectlItself rules out a wrapper, such as a version manager's, which may do anything first.
func isKubectlItself(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	return err == nil && filepath.Base(target) == "kubectl" && shebangOf(target) == "" && runtime.GOOS != "windows"
}

// hasKuberc says whether kubectl may add flags that are not on its command line.
func hasKuberc(args []string) bool {
	_, err := os.Stat(filepath.Join(homedir.HomeDir(), ".kube", "kuberc"))
	named := slices.ContainsFunc(args, func(word string) bool { return strings.HasPrefix(word, "--kuberc") })
	return err == nil || named || os.Getenv("KUBERC") != "" && os.Getenv("KUBERC") != "off"
}

// headStart is a kubectl that starts during the login. It has no input, and what it says on its standard
// error is held back, so if the tunnel fails it can be ended as though it had never run.
type headStart struct {
	// process is nil if it could not start. The usual start will say why.
	process *process
	stderr  *os.File
	// verdict is given once: by settle, or by the end of headStartTime.
	verdict sync.Once
	kept    bool
}

func startEarly(command *exec.Cmd) *headStart {
	h := new(headStart)
	reader, writer, err := os.Pipe()
	if err != nil {
		return h
	}
	defer writer.Close()
	h.stderr = reader
	command.Stdin = nil
	command.Stderr = writer
	h.process, _ = start(command)
	time.AfterFunc(headStartTime, func() { h.verdict.Do(h.abandon) })
	return h
}

// settle is called when the tunnel works, before kubectl is let in.
func (h *headStart) settle() { h.verdict.Do(func() { h.kept = h.process != nil }) }

// isKept is false where the login took so long that kubectl must start again.
func (h *headStart) isKept() bool {
	h.settle()
	return h.kept
}

// abandon ends kubectl, unless it has ended.
func (h *headStart) abandon() {
	if h.process != nil {
		_ = h.process.command.Process.Kill()
		<-h.process.exited
	}
}

// finish is program.run for a kubectl that is running already.
func (h *headStart) finish(ctx context.Context) error {
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer h.stderr.Close()
		_, _ = io.Copy(os.Stderr, h.stderr)
	}()
	err := supervise(ctx, func() (*process, error) { return h.process, nil })
	h.abandon() // a signal may have come first
	<-copied
	return err
}
