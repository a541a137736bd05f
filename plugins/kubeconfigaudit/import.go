package kubeconfigaudit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

const importHint = "kubectl kubeconfig-audit import --from-host CONTROL_PLANE  (or --from FILE)"

type importFlags struct{ file, host, name string }

func (p *plugin) importCommand() *cobra.Command {
	var given importFlags
	command := &cobra.Command{
		Use:   "import (--from-host DEST | --from FILE) [flags]",
		Short: "Add a new cluster to your kubeconfig, or make the file",
		Long: `Add a cluster, a user and a context, all of one name, to the kubeconfig that
kubectl would write. A server on the control plane's loopback is replaced by an
address that works and verifies, and the bastion that was used is saved.

No entry is overwritten, and a second run changes nothing. The change is shown
with its secrets masked, proved against the live server, and backed up.

Exit status: 0 done, or it was there already; 1 refused; 2 bad usage, or import
could not run.`,
		Example: `  kubectl kubeconfig-audit import --from-host cp1 --via bastion --name prod
  kubectl kubeconfig-audit import --from k3s.yaml -s https://10.0.0.5:6443
  kubectl kubeconfig-audit import --from-host cp1 --kubeconfig prod.yaml`,
		Args: noPathToImport,
		RunE: func(command *cobra.Command, _ []string) error { return p.runImport(command, given) },
	}
	flags := command.Flags()
	flags.StringVar(&given.file, "from", "", "Take the cluster from the kubeconfig `FILE`")
	flags.StringVar(&given.host, "from-host", "",
		"Take it from the admin kubeconfig of the control plane `DEST`, over SSH")
	flags.StringVar(&given.name, "name", "", "The `NAME` of the new cluster, user and context")
	p.addEditFlags(flags)
	p.addLiveFlags(flags, "the --from-host machine, or else the last hop")
	kubeflags.Show(flags, "context", "The context `NAME` to take, and not the source's current one")
	kubeflags.Show(flags, "kubeconfig", "The `FILE` to add to or to make, in place of yours")
	kubeflags.Show(flags, "server", "The API server's `URL`, in place of the source's")
	return command
}

func noPathToImport(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return cli.Hint(cli.Usage(fmt.Errorf("import takes no PATH, and got %q", args[0])),
		"name the source with --from-host DEST or --from FILE, and the file to add it to with --kubeconfig FILE")
}

func (p *plugin) checkImportFlags(command *cobra.Command, given importFlags) error {
	changed := command.Flags().Changed
	isUnfit := func(char rune) bool { return !unicode.IsPrint(char) }
	switch {
	case changed("from") == changed("from-host"):
		return cli.Hint(cli.Usage(errors.New("import needs one source")), "give --from-host DEST or --from FILE")
	case changed("name") && (strings.TrimSpace(given.name) == "" || strings.ContainsFunc(given.name, isUnfit)):
		return cli.Hint(cli.Usage(fmt.Errorf("--name cannot be %q", given.name)), "use a name that can be typed")
	}
	err := p.refuseOverrides(command, "server", "tls-server-name")
	if err != nil {
		return err
	}
	return refusePipes(command, p.kube.Files())
}

func (p *plugin) runImport(command *cobra.Command, given importFlags) error {
	ctx := command.Context()
	err := p.checkImportFlags(command, given)
	if err != nil {
		return err
	}
	final := route.FinalIsBastion
	var host sshclient.Route
	if command.Flags().Changed("from-host") {
		final = route.FinalIsMachine
		host, err = route.ParseMachine(given.host)
	}
	if err != nil {
		return err
	}
	s, err := p.prepare(final)
	if err != nil {
		return err
	}
	defer s.router.Close()

	finder := &wayFinder{router: s.router, user: command.Flags().Lookup("ssh-user").Value.String()}
	s.options.Route = finder.route
	request := audit.Import{
		Name: given.name, Into: p.kube.Files(),
		Context: *p.kube.Context, Server: *p.kube.APIServer, TLSServerName: *p.kube.TLSServerName,
	}
	if host != nil {
		err = p.takeFromHost(ctx, &request, finder, host)
	} else {
		request.Ways = finder.waysForFile
		request.From, err = p.readDraft(ctx, given.file)
		err = offerFromHost(err)
	}
	if err != nil {
		return err
	}
	p.Err.Status("Checking")
	plan, err := audit.PlanImport(ctx, request, s.options)
	p.Err.Status("")
	if err != nil {
		return p.explainImport(s, err)
	}
	return p.finishImport(ctx, plan)
}

func (p *plugin) takeFromHost(
	ctx context.Context, request *audit.Import, finder *wayFinder, host sshclient.Route,
) error {
	var err error
	finder.chosen, err = finder.router.ResolveWithoutCluster()
	if err != nil {
		return err
	}
	admin, err := p.newFetcher(finder.router, host).read(ctx, finder.chosen)
	failure, isSSH := errors.AsType[*audit.BastionError](err)
	if isSSH {
		return refused(failure.Err, failure.Hint)
	}
	if err != nil {
		return err
	}
	request.Remote = true
	request.Origin = host[len(host)-1].Host
	request.Ways = func(*kubeconfig.Target) ([]audit.Way, error) { return finder.waysForHost(ctx, host, admin.address) }
	request.From, err = kubeconfig.ReadDraft(host.String(), strings.NewReader(admin.content))
	return err
}

func (p *plugin) explainImport(s *survey, err error) error {
	refusal, isRefusal := errors.AsType[*audit.ImportError](err)
	if !isRefusal {
		return s.explain(err)
	}
	if refusal.Finding != nil {
		p.Out.Printf("%s %s\n", p.Out.Bad("✗"), refusal.Finding.Code)
		p.printEvidence(*refusal.Finding)
	}
	return refused(refusal.Err, refusal.Hint)
}

func (p *plugin) finishImport(ctx context.Context, plan *audit.ImportPlan) error {
	if len(plan.Steps) == 0 {
		p.Out.Printf("The context \"%s\" has this cluster and credential already. Nothing was changed.\n", plan.Name)
		return nil
	}
	p.warnOfOpenFiles(plan.Drafts[0].Diffs())
	err := p.carryOut(ctx, "import", &plan.Plan)
	if err != nil || p.dryRun || plan.IsCurrent {
		return err
	}
	use := []string{"kubectl", "config", "use-context"}
	if *p.kube.KubeConfig != "" {
		use = append(use, "--kubeconfig="+*p.kube.KubeConfig)
	}
	if strings.HasPrefix(plan.Name, "-") {
		use = append(use, "--")
	}
	p.Err.Printf("To switch to it: %s\n", shellescape.QuoteCommand(slices.Concat(use, []string{plan.Name})))
	return nil
}
