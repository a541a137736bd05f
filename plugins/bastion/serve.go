package bastion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/internal/cause"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
)

func (p *plugin) serveCommand() *cobra.Command {
	var file cli.Path
	command := &cobra.Command{
		Use:   "serve [flags]",
		Short: "Keep the tunnel open, for an IDE or other shells",
		Long: `Keep a tunnel open, in the foreground, to every context whose cluster has a
saved bastion. Print the contexts, their ports, and a line for another shell.

The ports are the same on every run. A lost link is logged in to again when it
is next needed, with a prompt here if the bastion asks for one.

--write-kubeconfig writes one private file with those contexts and their
credentials. It stays, and works whenever serve is running. A file that serve
did not write is never overwritten.

Exit status: 0 stopped; 1 failed; 2 bad usage.`,
		Example: `  kubectl bastion serve
  kubectl bastion serve --write-kubeconfig ~/ide.kubeconfig
  kubectl bastion serve --context prod -L 5432:shop/svc/db:5432`,
		Args: cli.ExactArgs(),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			err := p.serve(ctx, string(file))
			if ctx.Err() != nil { // a signal is how it is meant to end
				return nil
			}
			return err
		},
	}
	command.Flags().Var(&file, "write-kubeconfig", "Write a self-contained kubeconfig to this `FILE`")
	p.route.AddTo(command.Flags(), "the last hop")
	p.tunnel.addTo(command.Flags())
	command.Flags().Lookup("mode").Usage = "The `MODE`: port (the default), or proxy for a gateway that routes by name"
	p.kube.AddTo(command.Flags())
	kubeflags.Show(command.Flags(), "namespace", "The `NAMESPACE` of the selected context")
	return command
}

func (p *plugin) serve(ctx context.Context, file string) error {
	if err := p.checkOverlayFlags("put the setting in the kubeconfig"); err != nil {
		return err
	}
	if err := p.checkExport(file); err != nil {
		return err
	}
	p.route.Serving()
	err := p.withScope(ctx, wants{serving: true, ports: true}, func(plan *plan, scope *tunnel.Scope) error {
		if err := p.reachSelected(ctx, plan); err != nil {
			return err
		}
		if err := p.connect(ctx, plan, scope); err != nil {
			return err
		}
		line := exportLine("KUBECONFIG="+scope.Overlay(), "KUBECTL_BASTION_OVERLAY="+scope.Overlay())
		if file != "" {
			if err := scope.Export(file); err != nil {
				return explainExport(file, err)
			}
			line = exportLine("KUBECONFIG=" + file)
		}
		served, err := clientcmd.LoadFromFile(cmp.Or(file, scope.Overlay()))
		if err != nil {
			return err
		}
		p.warnOfServed(served, plan.Target.Name)
		p.printServed(scope, line)
		<-ctx.Done()
		return nil
	})
	switch {
	case errors.Is(err, tunnel.ErrRotatingLogin):
		return cli.Hint(err, "use kubectl bastion run, or move the user to an exec credential plugin")
	case errors.Is(err, tunnel.ErrUnnamedContext):
		return cli.Hint(err, "give --context NAME, or leave out the local port")
	}
	return err
}

// warnOfServed says what the user would not expect of the file that other shells get.
func (p *plugin) warnOfServed(served *clientcmdapi.Config, selected string) {
	switch served.CurrentContext {
	case selected:
	case "":
		p.Err.Warning("other shells have no current context, " +
			"since the one that was chosen there is not served any more")
	default:
		p.Err.Warning("other shells stay in context %s, as before; --context %s moves them",
			served.CurrentContext, shellescape.Quote(selected))
	}
	for _, name := range slices.Sorted(maps.Keys(served.Clusters)) {
		if served.Clusters[name].InsecureSkipTLSVerify {
			p.Err.Warning("cluster %s is not verified, "+
				"so its clients trust whoever has its port while serve is stopped", name)
		}
	}
}

// checkExport comes before any login, so that a mistake costs no prompt.
func (p *plugin) checkExport(file string) error {
	if file == "" {
		return nil
	}
	if filepath.Base(file) == "-" {
		err := errors.New(`--write-kubeconfig cannot be "-": the credentials are never printed`)
		return cli.Hint(cli.Usage(err), "name a file, as in --write-kubeconfig ~/ide.kubeconfig")
	}
	if err := tunnel.CheckExport(file); err != nil {
		return explainExport(file, err)
	}
	written, err := os.Stat(file)
	isSource := err == nil && slices.ContainsFunc(p.kube.Files(), func(source string) bool {
		read, err := os.Stat(source)
		return err == nil && os.SameFile(read, written)
	})
	if isSource {
		err := fmt.Errorf("%s is the file to write, so the contexts cannot be read from it", console.ShortPath(file))
		return cli.Hint(err,
			"take it out of $KUBECONFIG for this command, or name your own file with --kubeconfig FILE")
	}
	return nil
}

func explainExport(file string, err error) error {
	failure := func(err error) error { return fmt.Errorf("%s was not written: %w", console.ShortPath(file), err) }
	switch {
	case errors.Is(err, tunnel.ErrForeignFile):
		return cli.Hint(failure(err), "name a file that does not exist yet")
	case errors.Is(err, tunnel.ErrEditedFile):
		const hint = "move what you added into your own kubeconfig, and then: rm %s"
		return cli.Hint(failure(err), hint, shellescape.Quote(file))
	default:
		return cli.Hint(failure(cause.Root(err)), "name a file in a folder of your own")
	}
}

// reachSelected fails only where no context could work. Otherwise the next connection tries again.
func (p *plugin) reachSelected(ctx context.Context, plan *plan) error {
	dial, err := plan.router.API(ctx, plan.way)
	if err == nil && dial != nil {
		conn, dialErr := dial(ctx, "tcp", plan.Target.Address())
		if dialErr != nil {
			p.warnOfBastion(dialErr)
			return nil
		}
		return conn.Close()
	}
	hasOtherBastion := slices.ContainsFunc(plan.others, func(o other) bool { return o.Via != plan.Route.Via })
	if err != nil && ctx.Err() == nil && hasOtherBastion && len(plan.Forwards) == 0 {
		p.warnOfBastion(err)
		return nil
	}
	return err
}

func (p *plugin) printServed(scope *tunnel.Scope, line string) {
	rows := [][]string{{"CONTEXT", "BASTION", "MODE", "ADDRESS"}}
	for _, each := range scope.Contexts() {
		rows = append(rows, []string{each.Name, each.Via, string(each.Mode), each.Address})
	}
	if len(rows) > 1 {
		p.Out.Table("", rows)
		p.Out.Printf("\n")
	}
	rows = [][]string{{"FORWARD", "ADDRESS"}}
	for _, each := range scope.Forwards() {
		rows = append(rows, []string{each.Forward.String(), each.Address})
	}
	if len(rows) > 1 {
		p.Out.Table("", rows)
		p.Out.Printf("\n")
	}
	p.Out.Printf("In another shell:\n  %s\n", p.Out.Strong(line))
	p.Err.Printf("Serving until it is stopped, as with Ctrl-C.\n")
}
