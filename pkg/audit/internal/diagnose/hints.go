package diagnose

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/internal/distros"
	"github.com/kubectl-belay/belay/internal/span"
	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

// FetchAgain is the remedy for entries that no longer fit their cluster.
func FetchAgain(e *evidence.Context) string {
	if !IsInstallersAdmin(e) {
		return FetchOwn(e)
	}
	return FixFromHost(e)
}

// FixFromHost is the remedy for the installer's administrator.
func FixFromHost(e *evidence.Context) string {
	return fixCommand(e) + " --from-host CONTROL_PLANE  (or --from FILE)"
}

// FetchCA is the remedy for a stale CA, beside which the credential may still be good.
func FetchCA(e *evidence.Context) string {
	if !IsInstallersAdmin(e) {
		return FetchOwn(e) + "; for the CA alone, fix takes --ca-hash sha256:HEX"
	}
	return FetchAgain(e)
}

// ReplaceExpired is the remedy for a client certificate that has run out, or one that renew does not take.
func ReplaceExpired(e *evidence.Context) string {
	if !IsInstallersAdmin(e) {
		return FetchOwn(e)
	}
	return Remedies(e).RenewAdmin + ", then: " + FetchAgain(e)
}

// replaceExpiring needs no control plane, since the user can still ask for themselves.
func replaceExpiring(e *evidence.Context) string {
	if !isRenewable(e) {
		return ReplaceExpired(e)
	}
	return RenewCommand(e)
}

// FetchOwn is the remedy for a user whom the control plane's admin kubeconfig would turn into another.
func FetchOwn(e *evidence.Context) string {
	if !isRenewable(e) {
		return IssueByHand(e)
	}
	const format = "%s --from-host CONTROL_PLANE  (or get a new kubeconfig for %q; then fix --from FILE)"
	return fmt.Sprintf(format, RenewCommand(e), SavedCertificate(e).Subject.CommonName)
}

// IssueByHand is the remedy that needs no CertificateSigningRequest.
func IssueByHand(e *evidence.Context) string {
	then := ", then: " + fixCommand(e) + " --from FILE"
	known := Identities(e)
	if len(known) == 0 {
		return "get a new kubeconfig for your own user" + then
	}
	ask := fmt.Sprintf("get a new kubeconfig for %q", known[0].Name)
	remedies := Remedies(e)
	issue := remedies.Issue(known[0].Name, known[0].Groups)
	// The installers' flags read a list, and would make two groups of "viewers,system:masters".
	isSplit := func(group string) bool { return strings.ContainsAny(group, ",\"\r\n") }
	if SavedCertificate(e) == nil || issue == "" || slices.ContainsFunc(known[0].Groups, isSplit) {
		return ask + then
	}
	return fmt.Sprintf("%s (%s, as root on a control plane: `%s >FILE`)%s", ask, remedies.Name, issue, then)
}

// Remedies are those of the cluster's distribution. The live server goes before the file, which may be older.
func Remedies(e *evidence.Context) distros.Remedies {
	chain := slices.Concat(e.Live.Presented(), certs.Parse(e.CA), certs.Parse(e.Credential.CertPEM))
	return remediesOf(chain)
}

func remediesOf(certificates []*x509.Certificate) distros.Remedies {
	for _, certificate := range certificates {
		remedies := distros.RemediesFor(certificate.Issuer.CommonName)
		if remedies.Name != "" {
			return remedies
		}
	}
	return distros.RemediesFor("")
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
	flags := []string{"--context=" + e.Name}
	// Without the same notice, fix would find nothing to mend in a certificate that only that notice reaches.
	if e.Source.WarnWithin > 0 {
		flags = append(flags, "--warn-within="+span.Format(e.Source.WarnWithin))
	}
	return auditCommand(e.Source, "fix", flags...)
}

// RenewCommand is the command line that renews this context.
func RenewCommand(e *evidence.Context) string {
	return auditCommand(e.Source, "renew", "--context="+e.Name)
}

// ImportHint says how to put a cluster into a source that has none.
func ImportHint(source *evidence.Source) string {
	line := []string{"kubectl", "kubeconfig-audit", "import"}
	for _, arg := range source.Args {
		// import takes no PATH, lest that be taken for what it reads.
		if !strings.HasPrefix(arg, "--") {
			arg = "--kubeconfig=" + arg
		}
		line = append(line, arg)
	}
	return shellescape.QuoteCommand(line) + " --from-host CONTROL_PLANE  (or --from FILE)"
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
