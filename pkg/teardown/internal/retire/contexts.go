package retire

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

// maxProbes stays under sshd's default limit of 10 logins at once.
const maxProbes = 8

// verdict says whether a context is the cluster's. whyKept is set only for one that looks as if it were.
type verdict struct {
	context, digest string
	ours            bool
	whyKept         string
}

// judge goes by a context's CA and the way that it takes, and never by a name.
type judge struct {
	Cluster
	// digests are those of the contexts that have been proved to be the cluster's.
	digests []string
	// disprove is given a context with the cluster's CA. It says why that is kept, or gives "".
	disprove func(*kubeconfig.Target) string
}

func (j *judge) judgeAll(config *kubeconfig.Config) []verdict {
	names, shadows := config.Contexts(), config.Shadows()
	verdicts := make([]verdict, len(names))
	var group errgroup.Group
	group.SetLimit(maxProbes)
	for i, name := range names {
		group.Go(func() error {
			if target, err := config.Select(clientcmd.ConfigOverrides{CurrentContext: name}); err == nil {
				verdicts[i] = j.judgeOne(target)
			}
			if verdicts[i].ours && hasHiddenCluster(config, shadows, name) {
				verdicts[i] = verdict{whyKept: "it leads here only because an earlier file hides its own cluster"}
			}
			verdicts[i].context = name
			return nil
		})
	}
	_ = group.Wait()
	for _, v := range verdicts {
		if v.ours && !slices.Contains(j.digests, v.digest) {
			j.digests = append(j.digests, v.digest)
		}
	}
	return verdicts
}

// Every kubeadm file has the same names, so one that is merged second gets the first one's cluster.
func hasHiddenCluster(config *kubeconfig.Config, shadows []kubeconfig.Shadow, name string) bool {
	return slices.ContainsFunc(shadows, func(s kubeconfig.Shadow) bool {
		isUsed := s.Kind == kubeconfig.KindCluster && s.Name == config.Uses(name, s.Kind)
		return isUsed && s.Hidden.File == config.FileOf(kubeconfig.KindContext, name)
	})
}

func (j *judge) judgeOne(target *kubeconfig.Target) verdict {
	trusts := kube.TrustsOf(target)
	sameServer := target.Address() == j.Server.Address
	neitherHasCA := len(trusts)+len(j.Server.Trusts) == 0
	sameCA := certs.Overlap(slices.Concat(j.CAs, j.Server.Trusts), trusts) || neitherHasCA && sameServer
	v := verdict{digest: digestOf(target, trusts)}
	switch {
	case slices.Contains(j.digests, v.digest):
		v.ours = true
	case sameCA:
		v.whyKept = j.disprove(target)
		v.ours = v.whyKept == ""
	case sameServer:
		v.whyKept = "it has this server, but another CA"
	}
	return v
}

func unproved(*kubeconfig.Target) string {
	return "it has this CA, but was not proved to be this cluster's"
}

// ask is a judge's disprove while the cluster answers.
func ask(ctx context.Context, local model.Local, cluster Cluster, ours *rest.Config, target *kubeconfig.Target) string {
	const cannotAsk = "it has this CA, but cannot be asked which cluster it leads to"
	bastion, dial, err := local.RouteOf(target)
	if err != nil {
		return cannotAsk
	}
	// A path after the address, as a gateway has, and a proxy each lead elsewhere.
	noProxy := target.Cluster.ProxyURL == "" && (ours.Proxy == nil || ours.Dial != nil)
	samePath := pathOf(target.Cluster.Server) == pathOf(ours.Host)
	if noProxy && samePath && bastion == cluster.Server.Bastion && target.Address() == cluster.Server.Address {
		return ""
	}
	api, err := kube.OfContext(target, dial, local.Plugins)
	if err != nil {
		return cannotAsk
	}
	uid, err := api.ProbeUID(ctx)
	switch {
	case err != nil:
		return cannotAsk
	case uid != cluster.UID:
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
	certificate := namedfile.Content(user.ClientCertificateData, user.ClientCertificate)
	facts := fmt.Appendf(nil, "%q %q", trusts, []string{
		target.Cluster.Server, target.Cluster.ProxyURL, saved.Via, string(certificate), user.Token, user.TokenFile,
		string(plugin),
	})
	return fmt.Sprintf("sha256:%x", sha256.Sum256(facts))
}

func pathOf(server string) string {
	if parsed, err := url.Parse(server); err == nil && parsed.Host != "" {
		return strings.TrimSuffix(parsed.Path, "/")
	}
	return ""
}
