package diagnose

import (
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
)

// fetchAgain is the remedy for entries that no longer fit their cluster.
func fetchAgain(e *evidence.Context) string {
	if !IsInstallersAdmin(e) {
		return FetchOwn(e)
	}
	return fixCommand(e) + " --from-host CONTROL_PLANE  (or --from FILE)"
}

// FetchCA is the remedy for a stale CA, beside which the credential may still be good.
func FetchCA(e *evidence.Context) string {
	if !IsInstallersAdmin(e) {
		return FetchOwn(e) + "  (for the CA alone: --ca-hash sha256:HEX)"
	}
	return fetchAgain(e)
}

func renew(e *evidence.Context) string {
	if !IsInstallersAdmin(e) {
		return FetchOwn(e)
	}
	return "have it renewed (kubeadm: `kubeadm certs renew admin.conf`), then: " + fetchAgain(e)
}

// FetchOwn is the remedy for a user whom the control plane's admin kubeconfig would turn into another.
func FetchOwn(e *evidence.Context) string {
	then := ", then: " + fixCommand(e) + " --from FILE"
	known := Identities(e)
	if len(known) == 0 {
		return "get a new kubeconfig for your own user" + then
	}
	ask := fmt.Sprintf("get a new kubeconfig for %q", known[0].Name)
	if savedCertificate(e) == nil {
		return ask + then
	}
	issue := []string{"kubeadm", "kubeconfig", "user", "--client-name=" + known[0].Name}
	for _, group := range known[0].Groups {
		issue = append(issue, "--org="+group)
	}
	const format = "%s (kubeadm, as root on a control plane: `%s >FILE`)%s"
	return fmt.Sprintf(format, ask, shellescape.QuoteCommand(issue), then)
}

// auditCommand writes a command line of the plugin for this source.
func auditCommand(source *evidence.Source, verb string, flags ...string) string {
	line := shellescape.QuoteCommand(slices.Concat([]string{"kubectl", "kubeconfig-audit", verb}, source.Args, flags))
	if len(source.Files) == 0 {
		return "save it to a file, then name that file in: " + line
	}
	return line
}

func fixCommand(e *evidence.Context) string {
	return auditCommand(e.Source, "fix", "--context="+e.Name)
}

func kubectlCommand(e *evidence.Context, args ...string) string {
	line := []string{"kubectl", "--context=" + e.Name}
	if len(e.Source.Files) == 1 {
		line = append(line, "--kubeconfig="+e.Source.Files[0])
	}
	return shellescape.QuoteCommand(append(line, args...))
}

// configCommand changes the file that defines the context's cluster.
func configCommand(e *evidence.Context, verb string, args ...string) string {
	line := []string{"kubectl", "config", verb, "--kubeconfig=" + e.Target.Cluster.LocationOfOrigin}
	return shellescape.QuoteCommand(append(line, args...))
}

func dropCACommand(e *evidence.Context) string {
	field := "certificate-authority-data"
	if e.Target.Cluster.CertificateAuthority != "" {
		field = "certificate-authority"
	}
	return configCommand(e, "unset", "clusters."+e.Target.Context.Cluster+"."+field)
}

func useContextCommand(file string, names []string) string {
	name := "NAME"
	if len(names) == 1 {
		name = names[0]
	}
	return shellescape.QuoteCommand([]string{"kubectl", "config", "use-context", "--kubeconfig=" + file, "--", name})
}
