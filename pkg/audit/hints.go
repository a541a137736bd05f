package audit

import (
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// fetchAgain is the remedy for entries that no longer fit their cluster.
func (c *check) fetchAgain() string {
	if !c.isInstallersAdmin() {
		return c.fetchOwn()
	}
	return c.fix() + " --from-host CONTROL_PLANE  (or --from FILE)"
}

// fetchCA is fetchAgain where the credential may still be good.
func (c *check) fetchCA() string {
	if !c.isInstallersAdmin() {
		return c.fetchOwn() + "  (for the CA alone: --ca-hash sha256:HEX)"
	}
	return c.fetchAgain()
}

func (c *check) fix() string { return c.source.command("fix", "--context="+c.result.Name) }

// kubectl writes a command line for this context.
func (c *check) kubectl(args ...string) string {
	line := []string{"kubectl", "--context=" + c.result.Name}
	if len(c.source.Files) == 1 {
		line = append(line, "--kubeconfig="+c.source.Files[0])
	}
	return shellescape.QuoteCommand(append(line, args...))
}

// editCluster writes the command line that changes this context's cluster, in the file that defines it.
func (c *check) editCluster(flag string) string {
	return c.editClusterFile("set-cluster", flag, "--", c.target.Context.Cluster)
}

func (c *check) dropCA() string {
	field := "certificate-authority-data"
	if c.target.Cluster.CertificateAuthority != "" {
		field = "certificate-authority"
	}
	return c.editClusterFile("unset", strings.Join([]string{"clusters", c.target.Context.Cluster, field}, "."))
}

func (c *check) editClusterFile(verb string, args ...string) string {
	return shellescape.QuoteCommand(append([]string{"kubectl", "config", verb, "--kubeconfig=" + c.target.Cluster.LocationOfOrigin}, args...))
}
