package kubeconfigaudit

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

type trustFlags struct {
	file, host, pin     string
	allowIdentityChange bool
}

func (p *plugin) fixCommand() *cobra.Command {
	var from trustFlags
	command := &cobra.Command{
		Use:   "fix [PATH] [flags]",
		Short: "Mend a damaged file, or replace a stale CA and credential",
		Long: `Mend the contexts that fail. Damage to the file is mended where the intent is
certain. A stale CA or credential needs a source of trust, since a rebuild and
an interception look alike: --from, --from-host or --ca-hash.

Your names, server address, namespace and saved bastion stay, and so does the
user that you log in as. The change is shown with its secrets masked, proved
against the live server, and backed up.

Exit status: 0 no error is left; 1 one is; 2 bad usage, or fix could not run.`,
		Example: `  kubectl kubeconfig-audit fix pasted.yaml
  kubectl kubeconfig-audit fix --context prod --from-host cp1
  kubectl kubeconfig-audit fix --from new-admin.conf --dry-run`,
		Args: optionalPath,
		RunE: func(command *cobra.Command, paths []string) error { return p.runFix(command, paths, from) },
	}
	flags := command.Flags()
	flags.StringVar(&from.file, "from", "", "Take the CA and the credential from a fresh kubeconfig `FILE`")
	flags.StringVar(&from.host, "from-host", "",
		"Take them from the admin kubeconfig of the control plane `DEST`, over SSH")
	flags.StringVar(&from.pin, "ca-hash", "", "Take the live CA if it has this pin: `sha256:HEX`")
	flags.BoolVar(&from.allowIdentityChange, "allow-identity-change", false,
		"Take a credential that has another name, or more groups")
	p.addNoticeFlag(flags)
	p.addEditFlags(flags)
	p.addLiveFlags(flags, "the --from-host machine, or else the last hop")
	return command
}

func (p *plugin) runFix(command *cobra.Command, paths []string, from trustFlags) error {
	ctx, final := command.Context(), route.FinalIsBastion
	trust, host, err := p.readTrust(command, from)
	if err != nil {
		return err
	}
	if host != nil {
		final = route.FinalIsMachine
	}
	s, err := p.beginRepair(command, paths, final)
	if err != nil {
		return err
	}
	defer s.router.Close()
	if host != nil {
		trust = audit.Trust{Fresh: p.newFetcher(s.router, host).fetch, Remote: true}
	}
	trust.AllowIdentityChange = from.allowIdentityChange
	plan, err := audit.PlanFix(ctx, s.sources, trust, s.options)
	p.Err.Status("")
	if err != nil {
		return s.explain(err)
	}
	p.printLeft(plan.Left)
	left := plan.Left.Findings
	switch {
	case len(plan.Steps) > 0:
		err = p.carryOut(ctx, command.Name(), plan)
		if err == nil && len(left) > 0 {
			return statusFindings
		}
		return err
	case len(left) > 0:
		return refused(fmt.Errorf("%s could not be mended", console.Count(len(left), "error")), left[0].Hint)
	}
	p.Out.Printf("There is nothing to mend.\n")
	return nil
}

// readTrust gives a host where the trust must wait for a router.
func (p *plugin) readTrust(
	command *cobra.Command, from trustFlags,
) (trust audit.Trust, host sshclient.Route, err error) {
	var given []string
	for _, name := range []string{"from", "from-host", "ca-hash"} {
		if command.Flags().Changed(name) {
			given = append(given, name)
		}
	}
	switch {
	case len(given) == 0:
	case len(given) > 1:
		err = cli.Hint(cli.Usage(fmt.Errorf("--%s and --%s are two sources of trust", given[0], given[1])), "give one")
	case given[0] == "from-host":
		host, err = route.ParseMachine(from.host)
	case given[0] == "ca-hash":
		trust, err = audit.TrustPin(from.pin)
		if err != nil {
			err = cli.Hint(cli.Usage(fmt.Errorf("--ca-hash is not valid: %w", err)),
				"it is what `kubeadm token create --print-join-command` shows on a control plane")
		}
	default:
		var fresh *kubeconfig.Config
		fresh, err = p.read(command.Context(), from.file)
		err = offerFromHost(err)
		if _, invalid := errors.AsType[*kubeconfig.InvalidError](err); invalid {
			err = cli.Hint(fmt.Errorf("--from cannot be loaded: %w", err), "fetch it again")
		}
		trust.Fresh = func(context.Context, *kubeconfig.Target) (*kubeconfig.Config, error) { return fresh, nil }
	}
	return trust, host, err
}
