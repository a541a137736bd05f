package bastion

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

type checkReport struct {
	SchemaVersion int    `json:"schemaVersion"`
	Context       string `json:"context"`
	Via           string `json:"via"`
	OK            bool   `json:"ok"`
	Steps         steps  `json:"steps"`
}

func (p *plugin) checkCommand() *cobra.Command {
	var output cli.Output
	command := &cobra.Command{
		Use:   "check [flags]",
		Short: "Find which part of the way to the cluster fails, and why",
		Long: `Log in to each hop, then try the API server's TCP, TLS and login. Print a timed
line for each, and stop at the first that fails.

Exit status: 0 all pass; 1 one fails; 2 bad usage.`,
		Example: `  kubectl bastion check
  kubectl bastion check --context prod --via gateway,inner -o json`,
		Args: cli.ExactArgs(),
		RunE: func(command *cobra.Command, _ []string) error { return p.check(command.Context(), output) },
	}
	output.AddTo(command.Flags())
	p.route.AddTo(command.Flags(), "the last hop")
	p.kube.AddTo(command.Flags())
	return command
}

func (p *plugin) check(ctx context.Context, output cli.Output) error {
	router, err := route.NewRouter(&p.route, route.FinalIsBastion, p.Console)
	if err != nil {
		return err
	}
	defer router.Close()
	target, err := p.kube.Select()
	if err != nil {
		return err
	}
	if err := p.kube.ApplyPluginPolicy(target); err != nil {
		return err
	}
	way, err := router.Resolve(target)
	if err != nil {
		return err
	}
	if way.Origin == "" {
		return noBastion(target)
	}
	w := walk{router: router, way: way, target: target, status: p.Err.Status}
	steps, err := w.run(ctx, false)
	if errors.Is(steps.failure(), sshclient.ErrUntold) {
		// A login of our own hears the reason that the ControlMaster kept to itself.
		again, _ := w.run(ctx, true)
		if len(again) > 0 && again[len(again)-1].Step != stepSSH && again.failure() != nil {
			steps = again
		}
	}
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	p.Err.Status()
	if output == cli.JSON {
		passed := steps.failure() == nil
		err = p.Out.JSON(checkReport{console.SchemaVersion, target.Name, way.Via.String(), passed, steps})
	} else {
		p.printSteps(steps)
	}
	if err == nil && steps.failure() != nil {
		return statusFailed
	}
	return err
}

func (p *plugin) printSteps(all steps) {
	const indent = "    "
	width := 0
	for _, s := range all {
		width = max(width, len(s.Target))
	}
	for _, s := range all {
		columns := fmt.Sprintf("%-5s  %-*s  %5d ms", s.Step, width, s.Target, s.Milliseconds)
		if s.OK {
			p.Out.Printf("%s %s  %s\n", p.Out.Good("✓"), columns, s.Message)
		} else {
			p.Out.Printf("%s %s  %s\n", p.Out.Bad("✗"), columns, p.Out.Bad(string(s.Code)))
			p.Out.Paragraph(indent, s.Message)
			p.Out.Printf(indent+"%s %s\n", p.Out.Strong("hint:"), s.Hint)
		}
	}
}
