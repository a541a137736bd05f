package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
)

// changes says how a fresh decision goes beyond the one that was shown. What has gone meanwhile is no change:
// the operator has agreed to more than is left.
func changes(before, now Decision, unreviewed bool) []model.Blocker {
	var blockers []model.Blocker
	for _, n := range now.Work {
		if what := otherIdentity(before, now, n); what != "" {
			blockers = append(blockers, rules.Changed(n.Name, n.Name, what)...)
		}
	}
	for _, n := range before.Work {
		if n.HasObject() && now.Plan.Cluster == nil && now.planOf(n.Name).Name == "" {
			blockers = append(blockers, rules.Changed(n.Name, n.Name, "the selector no longer matches "+n.Name)...)
		}
	}
	switch {
	case now.Plan.Cluster != nil && now.IsEmpty && !before.IsEmpty:
		return rules.Changed("", now.Plan.ID, "the API no longer answers, and a record says that the cluster is gone")
	case len(blockers) > 0 || now.IsEmpty:
		return blockers
	case now.Plan.NeedsID != "" && (before.Plan.NeedsID == "" || before.Plan.ID != now.Plan.ID):
		return rules.Changed("", now.Plan.ID, "it now needs another ID: "+now.Plan.NeedsID)
	case unreviewed:
		return nil
	}
	shown := effectsOf(before.Plan)
	for _, e := range effectsOf(now.Plan) {
		if !slices.ContainsFunc(shown, e.isLike) {
			what := cmp.Or(e.node, "the cluster") + "'s teardown would now also " + e.words
			blockers = append(blockers, rules.Changed(e.node, e.object, what)...)
			shown = append(shown, e)
		}
	}
	return blockers
}

// otherIdentity says how a node is not the one that was shown, or gives "".
func otherIdentity(before, now Decision, n inventory.Node) string {
	at := slices.Index(inventory.Names(before.Work), n.Name)
	if at < 0 {
		return n.Name + " would now be torn down too"
	}
	was := before.Work[at]
	wasMember, member := memberOf(before.planOf(n.Name)), memberOf(now.planOf(n.Name))
	credential := n.Machine.Stamps.Unproved(was.Machine.Stamps)
	switch {
	case n.HasObject() && (!was.HasObject() || n.Object.UID != was.Object.UID):
		return n.Name + " is another Node of the same name"
	case n.Machine.MachineID != was.Machine.MachineID:
		return n.Machine.Dest + " is another machine"
	case credential != "":
		return n.Machine.Dest + " has a new credential, " + credential
	case n.IsControlPlane() && !was.IsControlPlane():
		return n.Name + " has become a control plane"
	case member != "" && member != wasMember:
		return n.Name + " has another etcd member, " + member
	}
	return ""
}

func memberOf(plan model.NodePlan) string {
	if plan.Etcd == nil {
		return ""
	}
	return plan.Etcd.Member
}

// effect is one thing that a plan does. Pods and their mounts come and go, so only a new kind counts.
type effect struct{ node, kind, object, words string }

func (e effect) isLike(other effect) bool { return e.node == other.node && e.kind == other.kind }

type effects []effect

// add takes the words that come before the object.
func (e *effects) add(node, kind, words string, objects ...string) {
	for _, object := range objects {
		*e = append(*e, effect{node, words + kind, object, words + " " + object})
	}
}

func effectsOf(plan model.Plan) effects {
	var found effects
	for _, node := range plan.Nodes {
		found.add(node.Name, "", "evict the pod", node.Evict...)
		found.add(node.Name, "", "stop the pod", node.Stop...)
		if node.Machine == nil {
			continue
		}
		for _, item := range node.Machine.Remove {
			found.add(node.Name, "", "remove the "+string(item.Kind), item.Name)
		}
		for _, kept := range node.Machine.Keep {
			kind := kept.Reason
			if strings.HasPrefix(kind, rules.VolumeReason) {
				kind = rules.VolumeReason
			}
			found.add(node.Name, kind, "keep", fmt.Sprintf("%s (%s)", kept.Path, kept.Reason))
		}
	}
	for _, warning := range plan.Warnings {
		if warning.Code == model.WarnOutage {
			found.add(warning.Node, "", "cause an outage of", warning.Object)
		}
	}
	for _, accepted := range plan.Allowed {
		// Each volume and endpoint is a loss of its own, but the pods that fit nowhere change their names.
		kind := accepted.Object
		if accepted.Code == model.NoCapacity {
			kind = ""
		}
		found.add(accepted.Node, kind, "accept "+string(accepted.Code)+":", accepted.Message)
	}
	if plan.Cluster != nil {
		found.addCluster(*plan.Cluster)
	}
	for _, planned := range plan.Steps {
		found.add(planned.Node, string(planned.Step), "run the step", string(planned.Step))
	}
	return found
}

func (e *effects) addCluster(cluster model.ClusterPlan) {
	e.add("", "", "release the LoadBalancer Service", cluster.LoadBalancers...)
	e.add("", "", "keep the external etcd at", cluster.ExternalEtcd...)
	for _, volume := range cluster.Volumes {
		e.add("", "", "keep the PersistentVolume", volume.Name)
	}
	for _, c := range cluster.Retire {
		e.add("", string(c.Kind), "retire", cmp.Or(c.Name, c.Path))
	}
	for _, c := range cluster.Keep {
		e.add("", c.Reason, "keep", cmp.Or(c.Name, c.Path))
	}
}
