package bastion

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

type listing struct {
	SchemaVersion int            `json:"schemaVersion"`
	Bastions      []savedBastion `json:"bastions"`
}

type savedBastion struct {
	Cluster string `json:"cluster"`
	Server  string `json:"server"`
	Via     string `json:"via"`
	File    string `json:"file"`
	Mode    string `json:"mode"`
	// Problem says why the saved bastion cannot be used.
	Problem string `json:"problem,omitempty"`
}

func (p *plugin) listCommand() *cobra.Command {
	var output cli.Output
	command := &cobra.Command{
		Use:   "list [flags]",
		Short: "List the saved bastions",
		Long: `List the bastions that are saved in the kubeconfig, each with its cluster.

Exit status: 0 done; 1 failed; 2 bad usage.`,
		Example: `  kubectl bastion list
  kubectl bastion list --context prod -o json`,
		Args: cli.ExactArgs(),
		RunE: func(*cobra.Command, []string) error {
			bastions, err := p.savedBastions()
			if err != nil {
				return err
			}
			if output == cli.JSON {
				return p.Out.JSON(listing{console.SchemaVersion, bastions})
			}
			p.printBastions(bastions)
			return nil
		},
	}
	output.AddTo(command.Flags())
	p.kube.AddTo(command.Flags())
	return command
}

func (p *plugin) savedBastions() ([]savedBastion, error) {
	config, err := p.kube.Load()
	if err != nil {
		return nil, err
	}
	clusters := config.Clusters()
	if *p.kube.Context != "" || *p.kube.ClusterName != "" {
		target, err := p.kube.Select()
		if err != nil {
			return nil, err
		}
		clusters = []string{target.Context.Cluster}
	}
	bastions := []savedBastion{}
	for _, name := range clusters {
		target := config.Cluster(name)
		saved, err := kubeconfig.SavedBastion(target.Cluster)
		if err == nil && saved.Via == "" {
			continue
		}
		row := savedBastion{
			Cluster: name,
			Via:     saved.Via,
			Mode:    cmp.Or(saved.Mode, string(tunnel.ModeProxy)),
			File:    target.Cluster.LocationOfOrigin,
		}
		if server, err := target.Server(); err == nil {
			row.Server = server.String()
		}
		if err == nil {
			_, err = route.Parse(saved.Via, "saved")
		}
		if err == nil {
			_, err = savedMode(target)
		}
		if err != nil {
			row.Problem = err.Error()
		}
		bastions = append(bastions, row)
	}
	return bastions, nil
}

func (p *plugin) printBastions(bastions []savedBastion) {
	if len(bastions) == 0 {
		p.Err.Printf("No bastion is saved. To save one: kubectl bastion set DEST\n")
		return
	}
	rows := [][]string{{"CLUSTER", "BASTION", "SERVER", "MODE", "FILE"}}
	for _, b := range bastions {
		rows = append(rows, []string{b.Cluster, cmp.Or(b.Via, "?"), b.Server, b.Mode, console.ShortPath(b.File)})
	}
	p.Out.Table("", rows)
	for _, b := range bastions {
		if b.Problem != "" {
			p.Err.Warning("cluster \"%s\": %s", b.Cluster, b.Problem)
		}
	}
}
