package repair

import (
	"cmp"
	"context"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// auditAside judges entries that are in memory alone. file is where messages say that they are from.
func auditAside(
	ctx context.Context, surveyor *survey.Surveyor, file string, entries kubeconfig.Addition,
) (*diagnose.Verdict, error) {
	config, err := entries.Config(file)
	if err != nil {
		return nil, err
	}
	return surveyor.One(ctx, discover.Source{Config: config}, entries.Name)
}

// auditWith judges a context's own address, proxy and bastion with another CA and credential. An
// empty CA stands for the system's roots.
func auditWith(
	ctx context.Context, surveyor *survey.Surveyor, e *evidence.Context, o offer,
) (*diagnose.Verdict, error) {
	cluster := e.Target.Cluster.DeepCopy()
	cluster.CertificateAuthority = ""
	cluster.CertificateAuthorityData = o.ca
	cluster.InsecureSkipTLSVerify = o.isUnchecked
	cluster.TLSServerName = cmp.Or(o.serverName, cluster.TLSServerName)
	user := &clientcmdapi.AuthInfo{ClientCertificateData: o.certificate, ClientKeyData: o.key, Token: o.token}
	entries := kubeconfig.Addition{Name: e.Target.Context.Cluster, Cluster: cluster, User: user}
	return auditAside(ctx, surveyor, cluster.LocationOfOrigin, entries)
}
