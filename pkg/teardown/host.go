package teardown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/host"
)

const clusterPatience = 10 * time.Second

// clusterAnswer is what a machine's own cluster says of it.
type clusterAnswer struct {
	words  string
	blocks bool
	hint   string
}

// InspectHost is Inspect for a machine whose cluster or Node is gone. It changes nothing, and fails
// only if the context ends.
func InspectHost(ctx context.Context, way Way) (*Facts, error) {
	m := &machineFacts{way: way}
	if m.inspect(ctx, nil) {
		m.cluster = m.askCluster(ctx)
		claims, err := m.session.ContainerClaims(ctx)
		if m.failure = err; err == nil {
			m.takeStock(ctx, claims)
		}
		// No pod is evicted here, and the kubelet is stopped first, so it deletes nothing.
		m.unsafe = nil
	}
	f := &Facts{nodes: []*nodeFacts{{name: cmp.Or(m.owner.Node, way.Dest), machine: m}}}
	if ctx.Err() != nil {
		f.Close()
		return nil, context.Cause(ctx)
	}
	return f, nil
}

// askCluster asks from the machine, as its kubelet: the workstation may have neither a route nor a credential.
func (m *machineFacts) askCluster(ctx context.Context) clusterAnswer {
	name := "the cluster"
	if m.Credentials.Server != "" {
		name += " at " + m.Credentials.Server
	}
	if len(m.owner.CAs) > 0 {
		name += fmt.Sprintf(" (CA %s)", m.owner.CAs[0].Short())
	}
	config, err := m.session.KubeletLogin(ctx)
	switch {
	case config == nil && err == nil && len(m.owner.CAs) == 0:
		return clusterAnswer{words: "no cluster: it has no kubelet credentials"}
	case config == nil && err == nil:
		return clusterAnswer{words: name + ", for which it has no credentials left"}
	}
	var client *corev1client.CoreV1Client
	if err == nil {
		m.owner.Node = cmp.Or(host.NodeNameIn(config.CertData), m.owner.Node)
		config.Dial, config.Proxy, config.Timeout = m.session.machine.DialContext, http.ProxyURL(nil), clusterPatience
		client, err = corev1client.NewForConfig(config)
	}
	if err != nil || len(config.CertData) == 0 {
		// A kubelet that runs may have a way in that is not understood here.
		return clusterAnswer{name + ", which cannot be asked with the credentials that are there", m.KubeletActive, "if that cluster is gone, stop the kubelet first"}
	}
	_, err = client.Nodes().Get(ctx, m.owner.Node, metav1.GetOptions{})
	return judgeAnswer(name, m.owner.Node, err)
}

// judgeAnswer lets a silent cluster pass, since that is what a destroyed one is, but not one that answers in doubt.
func judgeAnswer(cluster, node string, err error) clusterAnswer {
	useNode := "kubectl teardown node " + node
	failure, _ := errors.AsType[*sshclient.Error](err)
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return clusterAnswer{cluster + ", which still lists it", true, useNode}
	case failure != nil && failure.Failure == sshclient.ForwardingRefused:
		return clusterAnswer{cluster + ", which cannot be asked, because the machine's sshd forbids forwarding", true,
			useNode + "; or, if that cluster is gone, remove /etc/kubernetes/kubelet.conf on the machine"}
	case apierrors.IsNotFound(err):
		return clusterAnswer{words: cluster + ", which no longer lists it"}
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return clusterAnswer{words: cluster + ", which answers, but no longer accepts its kubelet"}
	case answered:
		return clusterAnswer{fmt.Sprintf("%s, which is alive but unwell (HTTP %d)", cluster, status.ErrStatus.Code), true, "once it has recovered: " + useNode}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return clusterAnswer{words: fmt.Sprintf("%s, which is gone, rebuilt or only down (%v)", cluster, err)}
}

// Leftovers is what Kubernetes still has on a machine.
type Leftovers struct {
	Items []Item `json:"leftovers"`
	// Notes say what Belay does not remove, and what to do about it.
	Notes []string `json:"notes"`
}

// Verify only reads. It is the check that ends every teardown. It gives a *BlockedError for a
// machine that it cannot reach or does not understand.
func Verify(ctx context.Context, way Way) (Leftovers, error) {
	m := &machineFacts{way: way}
	defer func() { m.session.close() }()
	m.inspect(ctx, nil)
	// A control plane cannot be torn down, but what it holds can be named.
	controlPlane := m.ControlPlane
	if m.ControlPlane = ""; m.failure == nil && m.Unsupported == "" {
		m.survey, m.failure = m.session.Survey(ctx)
	}
	if ctx.Err() != nil {
		return Leftovers{}, context.Cause(ctx)
	}
	if blockers := new(Facts).machineBlockers(&nodeFacts{name: m.owner.Node, machine: m}); len(blockers) > 0 {
		return Leftovers{}, &BlockedError{blockers}
	}
	left := Leftovers{Items: items(m.survey.Items), Notes: append([]string{}, m.survey.Notes...)}
	if controlPlane != "" {
		left.Items = append(left.Items, Item{KindPath, controlPlane})
	}
	return left, nil
}
