package host

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/rules"
)

// askCluster asks as the kubelet, since the workstation may have neither a route nor a credential. It then asks
// with each context that has the machine's CA, since the kubelet's certificate may have expired, or its way be cut.
func (f *Flow) askCluster(ctx context.Context) rules.Membership {
	best := f.askAsKubelet(ctx)
	for _, target := range f.request.Contexts {
		if best.Standing != rules.Listed && certs.Overlap(kube.TrustsOf(target), f.Node.Machine.CAs()) {
			best = f.askWithContext(ctx, target, best)
		}
	}
	return best
}

func (f *Flow) clusterAt(server string) string {
	words := "the cluster"
	if server != "" {
		words += " at " + server
	}
	if cas := f.Node.Machine.Owner.CAs; len(cas) > 0 {
		words += fmt.Sprintf(" (CA %s)", cas[0].Short())
	}
	return words
}

func (f *Flow) askAsKubelet(ctx context.Context) rules.Membership {
	m, login := f.Node.Machine, f.login()
	switch {
	case m.Credentials.Server == "" && len(m.Owner.CAs) == 0:
		return rules.Membership{Words: "no cluster: it has no kubelet credentials"}
	case m.Credentials.Server == "":
		return rules.Membership{Words: f.clusterAt("") + ", which no kubelet here can ask"}
	}
	config, err := login.KubeletLogin(ctx)
	if err != nil {
		f.Node.Machine.Failure = err
		return rules.Membership{}
	}
	kubeapi.Through(config, login.Dial)
	// Even without a certificate, a request shows whether the cluster answers.
	_, unusable := tls.X509KeyPair(config.CertData, config.KeyData)
	if unusable != nil {
		config.CertData = nil
		config.KeyData = nil
	}
	answer, _ := f.ask(ctx, config)

	// A control plane's kubelet knows only its own API server, which may be the very thing that is broken.
	// An agent's knows only a proxy, whose silence says nothing of the cluster.
	endpoint := cmp.Or(m.Endpoint, login.ClusterEndpoint(ctx))
	if answer.Standing != rules.Listed && endpoint != "" && endpoint != config.Host {
		config.Host = endpoint
		second, _ := f.ask(ctx, config)
		if second.Standing >= rules.InDoubt || m.Endpoint != "" && answer.Standing == rules.Silent {
			answer = second
		}
	}
	// A kubelet that runs may have a way in that is not understood here.
	if answer.Standing == rules.Silent && unusable != nil && m.KubeletActive {
		words := f.clusterAt(m.Credentials.Server) + ", which cannot be asked with the credentials that are there"
		const hint = "if that cluster is gone, stop the kubelet first"
		return rules.Membership{Standing: rules.InDoubt, Words: words, Hint: hint}
	}
	return answer
}

// askWithContext gives what is known once the context has had its say. One CA can serve many clusters, so only the
// kubelet's own server can clear the machine, and the context's server can only hold it back.
func (f *Flow) askWithContext(ctx context.Context, target *kubeconfig.Target, known rules.Membership) rules.Membership {
	_, dial, err := f.request.RouteOf(target)
	if err != nil {
		return known
	}
	own, err := kube.OfContext(target, dial, f.request.Plugins)
	if err != nil {
		return known
	}
	m := f.Node.Machine
	if known.Standing == rules.InDoubt && m.Credentials.Server != "" {
		// The machine names this server, so it gets the user's credential only as an API server of the context's CA.
		address := kube.Address(&rest.Config{Host: m.Credentials.Server})
		if kubelets, err := kube.At(own.Config, nil, address, f.login().Dial); err == nil {
			answer, _ := f.ask(ctx, kubelets.Config)
			if answer.Standing == rules.Listed || answer.Standing == rules.Unlisted {
				known = answer
			}
		}
	}
	if known.Standing == rules.Listed {
		return known
	}
	answer, node := f.ask(ctx, own.Config)
	isThisMachine := answer.Standing == rules.Listed && strings.EqualFold(node.Status.NodeInfo.MachineID, m.MachineID)
	if isThisMachine || answer.Standing == rules.InDoubt && known.Standing == rules.Silent {
		return answer
	}
	return known
}

// ask gives the Node too, if the cluster lists it.
func (f *Flow) ask(ctx context.Context, config *rest.Config) (rules.Membership, *corev1.Node) {
	var answered atomic.Bool
	afterHandshake := func(_ tls.ConnectionState, err error) {
		if err == nil || showsOwnCA(err, certs.Parse(kube.TrustedBy(config))) {
			answered.Store(true)
		}
	}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{TLSHandshakeDone: afterHandshake})
	m := f.Node.Machine
	node, err := kube.Probe(ctx, func(ctx context.Context) (*corev1.Node, error) {
		api, err := kube.New(config)
		if err != nil {
			return nil, err
		}
		return findNode(ctx, api, m)
	})
	name := cmp.Or(m.Credentials.Node, m.Owner.Node, m.Name)
	if err == nil {
		name = node.Name
	}
	reply := rules.Reply{Cluster: f.clusterAt(config.Host), Node: name, Err: err, Answered: answered.Load()}
	return rules.JudgeReply(reply), node
}

// findNode goes by the machine's ID where no certificate or record gives the name. A Node need not have its host's.
func findNode(ctx context.Context, api kube.API, m inventory.Machine) (*corev1.Node, error) {
	nodes := api.Client.CoreV1().Nodes()
	if name := cmp.Or(m.Credentials.Node, m.Owner.Node); name != "" {
		return nodes.Get(ctx, name, metav1.GetOptions{})
	}
	all, err := kube.ListAll[*corev1.Node](ctx, nodes.List)
	if err != nil {
		return nil, err
	}
	for _, node := range all {
		if strings.EqualFold(node.Status.NodeInfo.MachineID, m.MachineID) {
			return node, nil
		}
	}
	return nil, apierrors.NewNotFound(corev1.Resource("nodes"), m.Name)
}

// showsOwnCA is true of a server whose certificate is the cluster's, but has expired or lacks the name.
func showsOwnCA(err error, cas []*x509.Certificate) bool {
	failed, isVerification := errors.AsType[*tls.CertificateVerificationError](err)
	return isVerification && slices.ContainsFunc(cas, func(ca *x509.Certificate) bool {
		return slices.ContainsFunc(failed.UnverifiedCertificates, func(shown *x509.Certificate) bool {
			return shown.CheckSignatureFrom(ca) == nil
		})
	})
}
