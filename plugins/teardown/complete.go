package teardown

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/completion"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// completions has nothing for --confirm: that ID shows that a person has read the plan.
func (p *plugin) completions() completion.Sources {
	machines := completion.Machines(&p.route)
	return completion.Sources{
		Kube: p.kube, Route: &p.route,
		Args: map[string]completion.Source{
			"node": p.completeNode, "drain": p.completeNode, "host": completion.First(machines), "verify": machines,
		},
		Flags: map[string]completion.Source{
			"allow": completeAllow, "selector": p.completeLabel, "ssh-host": p.completeSSHHost, "to": machines,
		},
	}
}

func completeAllow(_ context.Context, r completion.Request) completion.Reply {
	switch r.Command.Name() {
	case "node":
		return completion.InList(r.Typed, codeNames(teardown.Allowable()))
	case "drain":
		return completion.InList(r.Typed, codeNames(drainAllows()))
	}
	return completion.InList(r.Typed, codeNames(machineAllows()))
}

func (p *plugin) completeNode(ctx context.Context, r completion.Request) completion.Reply {
	if r.Command.Flags().Changed("selector") {
		return completion.Reply{}
	}
	var names []string
	for _, node := range p.listNodes(ctx, r) {
		if !slices.Contains(nodeNames(r.Args), node.Name) {
			names = append(names, node.Name)
		}
	}
	return completion.Among(r.Typed, names)
}

func (p *plugin) completeLabel(ctx context.Context, r completion.Request) completion.Reply {
	var labels []string
	for _, node := range p.listNodes(ctx, r) {
		for key, value := range node.Labels {
			labels = append(labels, key+"="+value)
		}
	}
	return completion.InList(r.Typed, labels)
}

// completeSSHHost offers NODE= first, unless the command names just one node.
func (p *plugin) completeSSHHost(ctx context.Context, r completion.Request) completion.Reply {
	if node, dest, named := strings.Cut(r.Typed, "="); named {
		return completion.Dest(dest, p.route.Aliases()).After(node + "=")
	}
	// A cluster's controllers are no Nodes.
	if len(r.Args) == 1 || r.Command.Name() == "cluster" {
		return completion.Dest(r.Typed, p.route.Aliases())
	}
	names := nodeNames(r.Args)
	if len(names) == 0 {
		for _, node := range p.listNodes(ctx, r) {
			names = append(names, node.Name)
		}
	}
	for i := range names {
		names[i] += "="
	}
	return completion.Among(r.Typed, names).Unfinished()
}

// listNodes takes the way that the command would, and gives nothing where that fails.
func (p *plugin) listNodes(ctx context.Context, r completion.Request) []metav1.PartialObjectMetadata {
	final := route.FinalIsMachine
	skipsHost, _ := r.Command.Flags().GetBool("skip-host")
	reboots, _ := r.Command.Flags().GetBool("reboot")
	if skipsHost || r.Command.Name() == "drain" && !reboots {
		final = route.FinalIsBastion
	}
	access, err := p.newAccess(final)
	if err != nil {
		return nil
	}
	defer access.router.Close()
	target, err := p.kube.Select()
	if err != nil {
		return nil
	}
	config, err := access.connectAPI(ctx, target)
	if err != nil {
		return nil
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	nodes, err := client.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return nodes.Items
}
