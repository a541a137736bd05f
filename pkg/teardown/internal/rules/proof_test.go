package rules

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

var ours, theirs = []certs.Pin{"ours"}, []certs.Pin{"theirs"}

// found is what a test says of a machine.
type found struct {
	id, boot, name    string
	cas, planeCAs     []certs.Pin
	installed         int64
	resumes, recorded bool
}

func (f found) node() inventory.Node {
	n := inventory.Node{Name: "node1", Recorded: f.recorded}
	m := &n.Machine
	m.MachineID, m.BootID, m.Installed, m.Resumes = f.id, f.boot, f.installed, f.resumes
	m.Credentials = distro.Credentials{Node: f.name, CAs: f.cas}
	m.ControlPlane.CAs = f.planeCAs
	if len(f.planeCAs) > 0 {
		m.Parts.ControlPlane = "units"
	}
	return n
}

func TestEveryProofMustAgree(t *testing.T) {
	for name, test := range map[string]struct {
		machine found
		ready   corev1.ConditionStatus
		want    Mismatch
	}{
		"the machine":                        {found{id: "m", boot: "b", name: "node1", cas: ours}, "True", ""},
		"with its credentials gone":          {found{id: "m", boot: "b"}, "True", ""},
		"another machine":                    {found{id: "x", boot: "b", name: "node1", cas: ours}, "True", OtherMachineID},
		"a clone that joined as another":     {found{id: "m", boot: "x", name: "node2", cas: ours}, "Unknown", OtherName},
		"it joined the next cluster":         {found{id: "m", boot: "b", name: "node1", cas: theirs}, "Unknown", OtherKubeletCA},
		"also this cluster's controller":     {found{id: "m", boot: "b", planeCAs: ours}, "True", ""},
		"also another cluster's controller":  {found{id: "m", boot: "b", planeCAs: theirs}, "True", OtherControlPlaneCA},
		"a full clone of a live node":        {found{id: "m", boot: "x", name: "node1", cas: ours}, "True", OtherBootID},
		"a clone that never joined":          {found{id: "m", boot: "x"}, "Unknown", OtherBootID},
		"rebooted":                           {found{id: "m", boot: "x", name: "node1", cas: ours}, "Unknown", ""},
		"rebooted part-way through teardown": {found{id: "m", boot: "x", resumes: true}, "Unknown", ""},
		"rebooted once its record had gone":  {found{id: "m", boot: "x", recorded: true}, "Unknown", ""},
		"a controller since it was recorded": {found{id: "m", boot: "x", recorded: true, planeCAs: ours}, "Unknown", OtherBootID},
	} {
		n := test.machine.node()
		n.Object = &corev1.Node{Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{MachineID: "m", BootID: "b"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: test.ready}},
		}}
		n.Object.Name = n.Name
		if got := ProveNode(n, ours); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
	if ProveNode(inventory.Node{Object: &corev1.Node{}}, ours) != OtherMachineID {
		t.Error("two empty IDs prove nothing")
	}
}

func TestMachineWithoutANodeNeedsItsOwnProof(t *testing.T) {
	none, entry := journal.Machine{}, journal.Machine{MachineID: "m", Installed: 10}
	for name, test := range map[string]struct {
		machine found
		holds   []bool
		entry   journal.Machine
		want    Mismatch
	}{
		"both hold the cluster":       {found{planeCAs: ours}, []bool{true, true}, none, ""},
		"only one answers":            {found{planeCAs: ours}, []bool{true}, none, ""},
		"its etcd is another's":       {found{planeCAs: ours}, []bool{true, false}, none, OtherCluster},
		"the CA alone":                {found{planeCAs: ours}, nil, none, NoAnswer},
		"another CA":                  {found{planeCAs: theirs}, nil, none, OtherControlPlaneCA},
		"also another's worker":       {found{planeCAs: ours, cas: theirs}, []bool{true}, none, OtherKubeletCA},
		"any machine":                 {found{}, nil, none, NoControlPlane},
		"half cleaned":                {found{id: "m", resumes: true}, nil, entry, ""},
		"another at its address":      {found{id: "x", resumes: true}, nil, entry, OtherMachine},
		"a clone without the mark":    {found{id: "m", installed: 10}, nil, entry, NoRecord},
		"reset by hand and installed": {found{id: "m", installed: 11, resumes: true}, nil, entry, InstalledAgain},
	} {
		if got := ProveWithoutNode(test.machine.node().Machine, ours, test.holds, test.entry); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestClusterThatAnswersIsNeverTakenForSilent(t *testing.T) {
	for _, test := range []struct {
		err      error
		answered bool
		want     Standing
	}{
		{nil, true, Listed},
		{apierrors.NewNotFound(corev1.Resource("nodes"), "node1"), true, Unlisted},
		{apierrors.NewServiceUnavailable("etcd"), true, InDoubt},
		{apierrors.NewTooManyRequests("busy", 1), true, InDoubt},
		{apierrors.NewUnauthorized("expired"), false, InDoubt},
		{apierrors.NewForbidden(corev1.Resource("nodes"), "node1", errors.New("no")), false, InDoubt},
		{&sshclient.Error{Failure: sshclient.ForwardingRefused}, false, InDoubt},
		{context.DeadlineExceeded, true, InDoubt},
		{context.DeadlineExceeded, false, Silent},
		{&sshclient.Error{Failure: sshclient.TargetUnreachable}, false, Silent},
	} {
		got := JudgeReply(Reply{"the cluster", "node1", test.err, test.answered})
		if got.Standing != test.want || (got.Hint != "") != (test.want >= InDoubt) {
			t.Errorf("%v gave %+v", test.err, got)
		}
	}
}

func TestControlPlaneThatOthersCountOnIsInDoubt(t *testing.T) {
	etcd := program.Program{Args: []string{"etcd"}}
	for name, test := range map[string]struct {
		plane distro.ControlPlane
		etcd  EtcdState
		want  Standing
	}{
		"a worker":                      {distro.ControlPlane{}, EtcdState{}, Silent},
		"it serves from its own etcd":   {distro.ControlPlane{APIServerActive: true, Etcd: etcd}, EtcdState{Healthy: true, Members: 1}, InDoubt},
		"it serves from another's etcd": {distro.ControlPlane{APIServerActive: true}, EtcdState{}, InDoubt},
		"its etcd has no quorum":        {distro.ControlPlane{APIServerActive: true, Etcd: etcd}, EtcdState{}, Silent},
		"its etcd cannot be asked":      {distro.ControlPlane{EtcdActive: true}, EtcdState{Err: errors.New("no etcdctl")}, InDoubt},
		"one member of three":           {distro.ControlPlane{Etcd: etcd}, EtcdState{Healthy: true, Members: 3}, InDoubt},
		"the only member":               {distro.ControlPlane{Etcd: etcd}, EtcdState{Healthy: true, Members: 1}, Silent},
	} {
		var m inventory.Machine
		m.ControlPlane = test.plane
		if got := JudgeControlPlane(m, test.etcd); got.Standing != test.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestOnlyAgentsHaveTheirGracePeriodCut(t *testing.T) {
	database := &corev1.Pod{Spec: corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(600))}}
	static := database.DeepCopy()
	static.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""}
	for p, want := range map[*corev1.Pod]time.Duration{database: 10 * time.Minute, static: 30 * time.Second} {
		if got := Grace([]*corev1.Pod{p}, nil, 0).Longest(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
