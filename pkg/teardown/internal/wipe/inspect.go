package wipe

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// rebootTimeout outlasts the 50 seconds or so for which a Node stays Ready after its machine went down.
const rebootTimeout = 90 * time.Second

// Inspector reads the machines of a cluster's Nodes.
type Inspector struct {
	Logins  *Logins
	Access  model.Access
	API     kube.API
	Cluster kube.Cluster
	Volumes []*corev1.PersistentVolume
}

// Inspect fills in the node's Machine, and surveys it if it is proved to be the Node's.
func (i Inspector) Inspect(ctx context.Context, n *inventory.Node) {
	cas := i.Cluster.CAs
	way := i.Access.WayTo(ctx, n.Name, n.InternalIP())
	n.Machine = i.Logins.Read(ctx, n.Name, way, machine.Owner{Node: n.Name, UID: string(n.Object.UID), CAs: cas})
	if !n.Machine.IsReadable() {
		return
	}
	if rules.ProveNode(*n, cas) == rules.OtherBootID && rules.MayHaveRebooted(*n, cas) {
		i.awaitRebootNoticed(ctx, n)
	}
	if rules.ProveNode(*n, cas) != "" {
		return
	}
	login := i.Logins.Of(n.Machine)
	login.AddPodRanges(i.Cluster.Kubeadm.Networking.PodSubnet)
	login.survey(ctx, &n.Machine, n.Claims(i.Volumes))
}

// awaitRebootNoticed cannot fail: if the Node never notices, the plan says so.
func (i Inspector) awaitRebootNoticed(ctx context.Context, n *inventory.Node) {
	model.Announce(i.Access, n.Name, "the Node to notice that its machine has rebooted")
	_ = wait.PollUntilContextTimeout(ctx, time.Second, rebootTimeout, false, func(ctx context.Context) (bool, error) {
		if now, err := i.API.Refresh(ctx, n.Object); err == nil {
			n.Object = now
		}
		return rules.ProveNode(*n, i.Cluster.CAs) != rules.OtherBootID, nil
	})
}

func (l *Login) survey(ctx context.Context, m *inventory.Machine, claims state.Claims) {
	m.Survey, m.Failure = l.Survey(ctx, claims)
	m.Surveyed = m.Failure == nil
}

// SurveyAlone learns from the containers what no cluster can say.
func (l *Login) SurveyAlone(ctx context.Context, m *inventory.Machine) {
	claims, err := l.ContainerClaims(ctx)
	if err != nil {
		m.Failure = err
		return
	}
	l.survey(ctx, m, claims)
	// No pod is evicted here, and the kubelet is stopped first, so it deletes nothing.
	m.Survey.Unsafe = nil
}
