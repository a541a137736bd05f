package repair

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Way is one that may lead to an imported cluster.
type Way struct {
	// Via is the bastion to save, or empty. Options.Route finds it in the target that it is given.
	Via string
	// Hosts are the control plane's own names and addresses, which may stand in for the server's.
	Hosts []string
	// EndsOnControlPlane says that the last hop of Via is that machine, so that its loopback can be reached.
	EndsOnControlPlane bool
}

// address is one way to write the cluster, with the verdict on it.
type address struct {
	entries kubeconfig.Addition
	verdict *diagnose.Verdict
}

func (a address) works() bool { return a.verdict.Accepted && a.verdict.Cause() == nil }

func overridesFor(context string, i Import) clientcmd.ConfigOverrides {
	overrides := clientcmd.ConfigOverrides{CurrentContext: context}
	overrides.ClusterInfo.Server = i.Server
	overrides.ClusterInfo.TLSServerName = i.TLSServerName
	return overrides
}

// mustParse is for a server that Target.Server has given.
func mustParse(server string) *url.URL {
	parsed, _ := url.Parse(server)
	return parsed
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && (ip.IsLoopback() || ip.IsUnspecified())
}

// findAddress gives the first that works. Whatever the address, only the source's own CA verifies the server.
func (i Import) findAddress(
	ctx context.Context, surveyor *survey.Surveyor, source *kubeconfig.Target, entries kubeconfig.Addition,
) (address, error) {
	ways := []Way{{}}
	var err error
	if i.Ways != nil {
		ways, err = i.Ways(source)
	}
	if err != nil {
		return address{}, err
	}
	var failed []address
	for _, way := range ways {
		for _, host := range i.hostsFor(way, mustParse(entries.Cluster.Server).Hostname()) {
			tried, err := i.tryHost(ctx, surveyor, entries, way, host)
			if err != nil || tried.works() {
				return tried, err
			}
			failed = append(failed, tried)
		}
	}
	return address{}, i.noAddressWorks(failed)
}

func (i Import) hostsFor(way Way, written string) []string {
	switch {
	case i.Server != "" || len(way.Hosts) == 0 && !i.Remote:
		return []string{written}
	case !isLoopback(written):
		return withoutRepeats(append([]string{written}, way.Hosts...))
	case way.EndsOnControlPlane:
		return withoutRepeats(append(slices.Clone(way.Hosts), written))
	}
	return withoutRepeats(way.Hosts)
}

func withoutRepeats(hosts []string) []string {
	var kept []string
	for _, host := range hosts {
		if !slices.Contains(kept, host) {
			kept = append(kept, host)
		}
	}
	return kept
}

// tryHost falls back on a name that the certificate has, where it lacks this host.
func (i Import) tryHost(
	ctx context.Context, surveyor *survey.Surveyor, entries kubeconfig.Addition, way Way, host string,
) (address, error) {
	server := mustParse(entries.Cluster.Server)
	written := server.Hostname()
	if host != written {
		server.Host = net.JoinHostPort(host, cmp.Or(server.Port(), "443"))
	}
	entries.Via = way.Via
	entries.Cluster = entries.Cluster.DeepCopy()
	entries.Cluster.Server = server.String()
	verdict, err := auditAside(ctx, surveyor, i.Into[0], entries)
	if err != nil || verdict.Cause() == nil || verdict.Cause().Code != model.NameMismatch {
		return address{entries, verdict}, err
	}
	// The system's roots vouch for half the world, so only the cluster's own CA makes another name as good.
	name := nameToVerify(verdict, written)
	if name == "" || len(entries.Cluster.CertificateAuthorityData) == 0 || i.TLSServerName != "" {
		return address{entries, verdict}, nil
	}
	entries.Cluster.TLSServerName = name
	verdict, err = auditAside(ctx, surveyor, i.Into[0], entries)
	return address{entries, verdict}, err
}

// nameToVerify takes only the source's own, or one that marks an API server: the CA also signs for every kubelet.
func nameToVerify(verdict *diagnose.Verdict, written string) string {
	leaf := verdict.Evidence.Live.Presented()[0]
	for _, name := range []string{"kubernetes", written} {
		if leaf.VerifyHostname(name) == nil {
			return name
		}
	}
	return ""
}

// noAddressWorks gives the fault of the first address at which something answered, or else of the first.
func (i Import) noAddressWorks(failed []address) error {
	const giveServer = "give an address that leads to the API server with --server https://HOST:PORT, " +
		"or its bastion with --via DEST"
	if len(failed) == 0 {
		return refuseImport(giveServer, "the cluster's server is the control plane's own loopback")
	}
	wasHeard := func(a address) bool { return a.verdict.Cause() == nil || !a.verdict.Cause().IsAboutReach() }
	best := failed[max(0, slices.IndexFunc(failed, wasHeard))]
	findings := best.verdict.Findings
	fault := findings[len(findings)-1]
	refusal := &ImportError{Finding: &fault.Finding, Hint: giveServer}
	refusal.Err = fmt.Errorf("the cluster fails at %s, with %s", best.entries.Cluster.Server, fault.Code)
	proxy := best.verdict.Evidence.Live.Proxy
	switch {
	case fault.Code == model.PluginFailed, fault.Code == model.PluginNotRun:
		refusal.Hint = "log in once with kubectl --kubeconfig FILE, so that the plugin can answer without a terminal"
	case fault.IsAboutReach() && proxy != nil && proxy.Variable != "",
		fault.Code == model.ClientCertDropped, fault.Code == model.BastionFailed, fault.Code == model.ClockSkew,
		fault.Code == model.ServerCertExpired, fault.Code == model.AccessDenied, fault.Code == model.PluginUnusable:
		refusal.Hint = fault.Hint
	case fault.Code.IsAboutExpiry() && fault.IsAboutCredential() && i.Remote:
		refusal.Hint = diagnose.Remedies(best.verdict.Evidence).RenewAdmin
	case fault.Code == model.CAMismatch, fault.Code == model.NameMismatch:
		refusal.Hint = "check that what you import is this server's, and is not from before a rebuild; or " + giveServer
	case !fault.IsAboutReach():
		refusal.Hint = "get a newer kubeconfig, and import that"
	}
	if len(failed) > 1 {
		for _, other := range failed {
			fault.Evidence = append(fault.Evidence, model.Evidence{Label: "tried", Value: other.String()})
		}
	}
	return refusal
}

func (a address) String() string {
	text := a.entries.Cluster.Server
	if a.entries.Via != "" {
		text += " via " + a.entries.Via
	}
	findings := a.verdict.Findings
	return fmt.Sprintf("%s: %s", text, findings[len(findings)-1].Code)
}
