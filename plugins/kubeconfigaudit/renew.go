package kubeconfigaudit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/audit"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

type renewFlags struct {
	host     string
	validFor length
}

func (p *plugin) renewCommand() *cobra.Command {
	var given renewFlags
	command := &cobra.Command{
		Use:   "renew [PATH] [flags]",
		Short: "Get a new key and certificate, as the same user",
		Long: `Give the current context a new key, and a certificate with the same name and
groups, through a CertificateSigningRequest. Where PATH is a folder, do that for
each context whose certificate fails or is about to expire.

You ask as yourself. If you may not approve, renew prints the command for an
administrator, and a second run collects the certificate. With --from-host, the
control plane's admin credential asks and approves, and is not stored. That also
works once your certificate has expired, or the cluster was rebuilt.

The key never leaves this machine. The change is shown with its secrets masked,
proved against the live server, and backed up.

Exit status: 0 done; 1 refused, or waiting for approval; 2 bad usage, or renew
could not run.`,
		Example: `  kubectl kubeconfig-audit renew
  kubectl kubeconfig-audit renew --context prod --from-host cp1
  kubectl kubeconfig-audit renew team/ --from-host cp1 --dry-run`,
		Args: optionalPath,
		RunE: func(command *cobra.Command, paths []string) error { return p.runRenew(command, paths, given) },
	}
	flags := command.Flags()
	flags.StringVar(&given.host, "from-host", "", "Ask and approve as the administrator of the control plane `DEST`")
	flags.Var(&given.validFor, "valid-for", "Ask for this lifetime, such as 90d, and not the cluster's longest")
	p.addNoticeFlag(flags)
	p.addEditFlags(flags)
	p.addLiveFlags(flags, "the --from-host machine, or else the last hop")
	return command
}

func (p *plugin) runRenew(command *cobra.Command, paths []string, given renewFlags) error {
	policy := audit.RenewPolicy{
		OnlyInNeed: slices.ContainsFunc(paths, isFolder),
		ValidFor:   time.Duration(given.validFor),
	}
	final := route.FinalIsBastion
	var host sshclient.Route
	if command.Flags().Changed("from-host") {
		var err error
		host, err = route.ParseMachine(given.host)
		if err != nil {
			return err
		}
		final = route.FinalIsMachine
	}
	s, err := p.beginRepair(command, paths, final)
	if err != nil {
		return err
	}
	defer s.router.Close()
	if host != nil {
		policy.Admin = p.newFetcher(s.router, host).fetch
	}
	renewal, err := audit.PlanRenew(command.Context(), s.sources, policy, s.options)
	p.Err.Status("")
	if err != nil {
		return s.explain(err)
	}
	p.printLeft(renewal.Left)
	switch {
	case len(renewal.Steps) > 0:
		err = p.renew(command.Context(), renewal)
		if err == nil && len(renewal.Left.Findings) > 0 {
			return statusFindings
		}
		return err
	case len(renewal.Left.Findings) > 0:
		return notRenewed(renewal.Left)
	}
	p.Out.Printf("There is nothing to renew.\n")
	return nil
}

func notRenewed(left audit.Report) error {
	err := fmt.Errorf("%s could not be renewed", console.Count(len(left.Findings), "context"))
	return refused(err, left.Findings[0].Hint)
}

// renew asks the person before it asks the cluster, since a certificate cannot be revoked.
func (p *plugin) renew(ctx context.Context, renewal *audit.Renewal) error {
	p.printChange(renewal.Steps, renewal.Diffs, renewal.Warnings)
	p.warnOfOpenFiles(renewal.Diffs)
	proceed, err := p.confirm(ctx, "Ask for these names and groups, and write this change?")
	if !proceed {
		return err
	}
	p.Err.Status("Asking the cluster")
	requested, err := renewal.Request(ctx)
	p.Err.Status("")
	if err != nil {
		return err
	}
	p.printLeft(requested.Left)
	for _, waiting := range requested.Waiting {
		p.printWaiting(waiting)
	}
	for _, step := range requested.Steps {
		p.Out.Printf("%s %s  %s\n", p.Out.Good("✓"), p.Out.Strong(console.ShortPath(step.Subject)), step.What)
	}
	return p.finishRenewal(ctx, requested)
}

func (p *plugin) finishRenewal(ctx context.Context, requested *audit.Requested) error {
	switch {
	case len(requested.Drafts) > 0:
		err := p.write(ctx, "renew", requested.Drafts)
		if err != nil {
			return err
		}
		requested.Finish()
	case len(requested.Left.Findings) > 0:
		return notRenewed(requested.Left)
	}
	if len(requested.Left.Findings)+len(requested.Waiting) > 0 {
		return statusFindings
	}
	return nil
}

func (p *plugin) printWaiting(waiting audit.Waiting) {
	p.Out.Printf("%s %s  waits for approval, and is not changed yet\n",
		p.Out.Warn("!"), p.Out.Strong(console.ShortPath(waiting.Subject)))
	p.Out.Printf(indent+"Ask an administrator to check that the request is for %s, and to approve it:\n", waiting.User)
	p.Out.Printf(indent+indent+"kubectl describe csr %s\n", waiting.Request)
	p.Out.Printf(indent+indent+"kubectl certificate approve %s\n", waiting.Request)
	p.Out.Paragraph(indent, "Then run this command again. The cluster keeps a request for a day, "+
		"and for an hour once it is approved.")
}
