package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/await"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/drain"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// namesakeGap is the pause between looks for a Node, while the user's command runs.
const namesakeGap = 500 * time.Millisecond

// throughSilence keeps a wait going while the API does not answer, as it may not while a control plane is down.
func throughSilence(waitingFor string, err error) (string, error) {
	if _, replaced := errors.AsType[*kube.ReplacedError](err); kube.IsSilence(err) && !replaced {
		return "the API server to answer", nil
	}
	return waitingFor, err
}

// runCommand has the user's command replace the machine, unless the node is back already. A Node that returns
// meanwhile gets its taints at once, before the pods that they keep off can land.
func (r *rotation) runCommand(
	ctx context.Context, turn *journal.Turn, outcome *model.Outcome, report await.Report,
) error {
	var isBack bool
	err := await.Until(ctx, report, func(ctx context.Context) (string, error) {
		nodes, err := r.newNodes(ctx, turn)
		isBack = slices.ContainsFunc(nodes, func(n inventory.Node) bool { return isSuccessor(n, turn) })
		return throughSilence("", err)
	})
	if err != nil {
		return err
	}
	if isBack {
		return r.record(turn, journal.StageAway)
	}
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for await.Sleep(watching, namesakeGap) == nil {
			namesake, err := r.latest.api.Client.CoreV1().Nodes().Get(watching, turn.Node, metav1.GetOptions{})
			if err == nil && string(namesake.UID) != turn.NodeUID {
				_ = r.restore(watching, turn, namesake, outcome) // await-node does it again, and reports a failure
				return
			}
		}
	})
	err = r.request.Then(ctx, turn.Node, turn.Address)
	stopWatching()
	watcher.Wait()
	if err != nil {
		return err
	}
	return r.record(turn, journal.StageAway)
}

// newNodes gives those that have joined since the turn began.
func (r *rotation) newNodes(ctx context.Context, turn *journal.Turn) ([]inventory.Node, error) {
	all, err := kube.ListAll[*corev1.Node](ctx, r.latest.api.Client.CoreV1().Nodes().List)
	var nodes []inventory.Node
	for _, node := range all {
		if !slices.Contains(turn.Known, string(node.UID)) {
			nodes = append(nodes, inventory.Node{Name: node.Name, Object: node})
		}
	}
	return nodes, err
}

// isSuccessor says that a command for the turn's name and address would act on this new Node.
func isSuccessor(n inventory.Node, turn *journal.Turn) bool {
	return n.Name == turn.Node || turn.Address != "" && n.InternalIP() == turn.Address
}

func (r *rotation) restore(ctx context.Context, turn *journal.Turn, node *corev1.Node, outcome *model.Outcome) error {
	marks := inventory.MarksOf(turn.Labels, turn.Taints)
	outcome.Labels, outcome.Taints = marks.Words()
	return r.latest.api.EditMarks(ctx, node, marks.AddTo)
}

func (r *rotation) awaitNode(
	ctx context.Context, turn *journal.Turn, outcome *model.Outcome, report await.Report,
) error {
	err := await.Until(ctx, report, func(ctx context.Context) (string, error) {
		if r.Goal == model.GoalReboot {
			return throughSilence(r.missingAfterReboot(ctx, turn))
		}
		return throughSilence(r.missingReplacement(ctx, turn, outcome))
	})
	if err == nil && turn.ControlPlane {
		err = await.Until(ctx, report, func(ctx context.Context) (string, error) { return r.missingMember(ctx), nil })
	}
	if err == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return err
	}
	if r.Goal == model.GoalReboot {
		return &model.HintError{Err: err, Hint: "see on its console, or in its kubelet's log, why it is not back"}
	}
	return &model.HintError{Err: err, Hint: "join a node, or see in its kubelet's log why it is not Ready"}
}

func (r *rotation) missingAfterReboot(ctx context.Context, turn *journal.Turn) (string, error) {
	node, err := r.latest.api.Client.CoreV1().Nodes().Get(ctx, turn.Node, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "the Node, which has been deleted", nil
	case err != nil:
		return "", err
	case string(node.UID) != turn.NodeUID:
		return "", &kube.ReplacedError{Name: turn.Node}
	case node.Status.NodeInfo.BootID == turn.BootID:
		return "the Node to report a new boot ID", nil
	case !drain.IsReady(node):
		return "the Node to be Ready", nil
	}
	return "", nil
}

// missingReplacement prefers a Node of the same name. Any other that is new, and can do the old one's work, will do.
func (r *rotation) missingReplacement(ctx context.Context, turn *journal.Turn, outcome *model.Outcome) (string, error) {
	nodes, err := r.newNodes(ctx, turn)
	if err != nil {
		return "", err
	}
	if at := slices.Index(inventory.Names(nodes), turn.Node); at >= 0 {
		nodes = nodes[at : at+1]
		if err := r.restore(ctx, turn, nodes[0].Object, outcome); err != nil {
			return fmt.Sprintf("the new Node to take its labels and taints (%v)", err), nil
		}
	}
	missing := "a new Node"
	for _, n := range nodes {
		lack := lackOf(n, turn)
		if lack == "" {
			outcome.Replacement = n.Name
			return "", nil
		}
		missing = "the new Node " + n.Name + " to be " + lack
	}
	return missing, nil
}

// lackOf says what a new Node has yet to be, to replace the turn's. Both are judged by their labels alone.
func lackOf(n inventory.Node, turn *journal.Turn) string {
	old := inventory.Node{Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: turn.Labels}}}
	switch {
	case !drain.IsReady(n.Object):
		return "Ready"
	case old.IsControlPlane() && !n.IsControlPlane():
		return "a control plane"
	case n.Name == turn.Node:
		return ""
	case n.IsControlPlane() && !turn.ControlPlane:
		return "a worker"
	case n.Object.Spec.Unschedulable && !turn.Cordoned:
		return "schedulable"
	}
	return ""
}

// missingMember keeps the next control plane's check from refusing an etcd that is only catching up.
// Where etcd was asked through the machine that went, that check alone must do.
func (r *rotation) missingMember(ctx context.Context) string {
	planes := r.latest.ControlPlanes
	if len(planes.Etcd.Members) == 0 || planes.PlainMember != "" {
		return ""
	}
	now, err := r.latest.etcdctl.Read(ctx)
	if err != nil {
		return "etcd to answer"
	}
	before, _ := planes.Etcd.Voters()
	healthy, down := now.Voters()
	if len(healthy) >= len(before) {
		return ""
	}
	if len(down) == 0 {
		return fmt.Sprintf("etcd to have %d healthy voters again", len(before))
	}
	return "the etcd member " + down[0].String() + " to be healthy"
}
