package node

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
)

func (f *Flow) readNodes(ctx context.Context) error {
	all, err := kube.ListAll[*corev1.Node](ctx, f.api.Client.CoreV1().Nodes().List)
	if err != nil {
		return f.Denied.Tolerate(err, "list nodes")
	}
	byName := map[string]*corev1.Node{}
	for _, node := range all {
		byName[node.Name] = node
	}
	names := f.choose(all, byName)
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
		n := inventory.Node{Name: name, Object: byName[name]}
		n.Recorded = n.HasObject() && f.Records[name].NodeUID == string(n.Object.UID)
		if !f.setAside(n) {
			f.Nodes = append(f.Nodes, n)
		}
	}
	chosen := inventory.Names(f.Nodes)
	f.Remaining = slices.DeleteFunc(all, func(node *corev1.Node) bool { return slices.Contains(chosen, node.Name) })
	return nil
}

func (f *Flow) choose(all []*corev1.Node, byName map[string]*corev1.Node) []string {
	names, selector := slices.Clone(f.request.Names), f.request.Selector
	if selector == nil {
		return names
	}
	for _, node := range all {
		if selector.Matches(labels.Set(node.Labels)) {
			names = append(names, node.Name)
		}
	}
	names = f.Turns.chooseAmongTurns(names, byName, selector)
	if len(names) > 0 {
		return names
	}
	names = f.Records.Matching(selector)
	if len(names) == 0 {
		f.Unmatched = selector.String()
	}
	// One that has joined again with other labels is not what was asked for.
	return slices.DeleteFunc(names, func(name string) bool { return byName[name] != nil })
}
