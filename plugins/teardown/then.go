package teardown

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

// commandGrace is what the user's command gets to end, once it has been asked to.
const commandGrace = 30 * time.Second

// thenCommand is --then, in a tunnel like that of `kubectl bastion run`.
type thenCommand struct {
	console *console.Console
	text    string
	scope   *tunnel.Scope
}

// checkThen finds a slip in the command before it costs a node.
func checkThen(ctx context.Context, text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("the command of --then is empty")
	}
	if err := checkShellCommand(ctx, text); err != nil {
		return fmt.Errorf("the command of --then cannot run: %w", err)
	}
	return nil
}

func notAProgram(word string) error {
	return cli.Hint(fmt.Errorf("%q is not a program", word),
		"check its name and that it is executable; a script in this folder needs a path, as in ./rebuild.sh")
}

// open comes before the first change, so that a failure costs no node.
func (c *thenCommand) open(ctx context.Context, p *plugin, a *access, target *kubeconfig.Target) (err error) {
	saved, _ := kubeconfig.SavedBastion(target.Cluster) // the router has judged one that it needs
	c.scope, err = tunnel.Open(ctx, tunnel.Options{
		Target: target, Files: p.kube.Files(), Mode: tunnel.Mode(saved.Mode),
		Dial: a.router.LazyAPI(a.route), Outer: a.route.Outer, Route: a.router.Describe(a.route),
		Named: tunnel.Named{
			Context: *p.kube.Context != "", Cluster: *p.kube.ClusterName != "", User: *p.kube.AuthInfoName != "",
		},
	})
	if err != nil {
		return fmt.Errorf("the tunnel for --then cannot be opened: %w; nothing was changed", err)
	}
	return nil
}

func (c *thenCommand) close() {
	kept, err := c.scope.Close()
	if err != nil {
		c.console.Err.Warning("the temporary kubeconfig stays: %s", err)
	} else if kept != "" {
		c.console.Err.Warning("the command of --then saved settings into the temporary kubeconfig, not into yours; "+
			"a copy is in %s, and may hold credentials", console.ShortPath(kept))
	}
}

// run hands over the node's name as a variable, so that it never becomes part of the command's text.
func (c *thenCommand) run(ctx context.Context, node, address string) error {
	command := shellCommand(ctx, c.text)
	command.Env = append(c.scope.Environ(os.Environ()), "BELAY_NODE="+node, "BELAY_NODE_ADDRESS="+address)
	// The standard output is for the result alone.
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stderr, os.Stderr
	command.Cancel = func() error {
		// The terminal has sent Ctrl-C to the command too, and to Terraform a second signal means "abort".
		interrupt, _ := errors.AsType[cli.Interrupt](context.Cause(ctx))
		if interrupt.Signal == syscall.SIGINT && console.InForeground() {
			return nil
		}
		return command.Process.Signal(syscall.SIGTERM)
	}
	command.WaitDelay = commandGrace
	c.console.Err.Status("")
	switch err := command.Run(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w while the command of --then ran", context.Cause(ctx))
	default:
		return cli.Hint(fmt.Errorf("the command of --then failed: %w", err), "mend it, or join the node yourself")
	}
}
