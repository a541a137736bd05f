package teardown

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/host"
)

// verdict says whether a context is the cluster's. whyKept is set only for one that looks as if it were.
type verdict struct {
	context, digest string
	ours            bool
	whyKept         string
}

// judgeContexts goes by the CA and the way, never by a name. With live unset, it asks no server.
func (f *Facts) judgeContexts(ctx context.Context, config *kubeconfig.Config, live bool) []verdict {
	names, shadows := config.Contexts(), config.Shadows()
	verdicts := make([]verdict, len(names))
	var group errgroup.Group
	group.SetLimit(maxInspections)
	for i, name := range names {
		group.Go(func() error {
			if target, err := config.Select(clientcmd.ConfigOverrides{CurrentContext: name}); err == nil {
				verdicts[i] = f.judgeContext(ctx, target, live)
			}
			// Every kubeadm file has the same names, so one that is merged second gets the first one's cluster.
			if verdicts[i].ours && slices.ContainsFunc(shadows, func(s kubeconfig.Shadow) bool {
				return s.Kind == kubeconfig.KindCluster && s.Name == config.Uses(name, s.Kind) && s.Hidden.File == config.FileOf(kubeconfig.KindContext, name)
			}) {
				verdicts[i] = verdict{whyKept: "it leads here only because an earlier file hides its own cluster"}
			}
			verdicts[i].context = name
			return nil
		})
	}
	_ = group.Wait()
	return verdicts
}

func (f *Facts) judgeContext(ctx context.Context, target *kubeconfig.Target, live bool) verdict {
	ours := f.whole.entrance()
	trusts := certs.Pins(namedfile.Content(target.Cluster.CertificateAuthorityData, target.Cluster.CertificateAuthority))
	sharesCA := host.Owner{CAs: slices.Concat(f.cas, ours.Trusts)}.SharesCA(trusts)
	v := verdict{digest: digestOf(target, trusts)}
	switch sameCA := sharesCA || len(trusts)+len(ours.Trusts) == 0 && target.Address() == ours.Server; {
	case slices.Contains(f.whole.local.digests, v.digest):
		v.ours = true
	case !sameCA && target.Address() == ours.Server:
		v.whyKept = "it has this server, but another CA"
	case sameCA && !live:
		v.whyKept = "it has this CA, but was not proved to be this cluster's"
	case sameCA:
		v.whyKept = f.disprove(ctx, target, ours)
		v.ours = v.whyKept == ""
	}
	return v
}

func (c *clusterFacts) entrance() entrance {
	if c.request.Config == nil {
		return c.earlier.Entrance
	}
	return c.request.entrance()
}

// disprove gives "" for a context of the cluster's CA that also leads to it.
func (f *Facts) disprove(ctx context.Context, target *kubeconfig.Target, ours entrance) string {
	const unproved = "it has this CA, but cannot be asked which cluster it leads to"
	bastion, dial, err := f.whole.request.Local.RouteOf(target)
	if err != nil {
		return unproved
	}
	config, err := target.RESTConfig()
	// A path after the address, as a gateway has, and a proxy each lead elsewhere.
	if isPlain := target.Cluster.ProxyURL == "" && (f.access.Config.Proxy == nil || f.access.Config.Dial != nil); isPlain && bastion == ours.Bastion &&
		target.Address() == ours.Server && pathOfServer(target.Cluster.Server) == pathOfServer(f.access.Config.Host) {
		return ""
	}
	if err != nil {
		return unproved
	}
	if dial != nil {
		kubeapi.Through(config, dial)
	}
	if config.ExecProvider != nil {
		config.ExecProvider = config.ExecProvider.DeepCopy()
		config.ExecProvider.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
	}
	server, err := newAPI(config)
	if err != nil {
		return unproved
	}
	switch uid, err := server.probe(ctx); {
	case err != nil:
		return unproved
	case uid != f.clusterID:
		return "it has this CA, but leads to another cluster"
	}
	return ""
}

// digestOf changes if the context comes to lead elsewhere, or gets a later cluster's credential.
func digestOf(target *kubeconfig.Target, trusts []certs.Pin) string {
	saved, _ := kubeconfig.SavedBastion(target.Cluster)
	user := target.User
	if user == nil {
		user = clientcmdapi.NewAuthInfo()
	}
	plugin, _ := json.Marshal(user.Exec) // it holds only what a file gave
	facts := fmt.Appendf(nil, "%q %q", trusts, []string{
		target.Cluster.Server, target.Cluster.ProxyURL, saved.Via, string(namedfile.Content(user.ClientCertificateData, user.ClientCertificate)), user.Token,
		user.TokenFile, string(plugin),
	})
	return fmt.Sprintf("sha256:%x", sha256.Sum256(facts))
}

func pathOfServer(server string) string {
	if parsed, err := url.Parse(server); err == nil && parsed.Host != "" {
		return strings.TrimSuffix(parsed.Path, "/")
	}
	return ""
}
