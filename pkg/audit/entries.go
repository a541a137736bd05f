package audit

import (
	"cmp"
	"encoding/base64"
	"errors"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// readEntries finds what stops kubectl before it connects.
func (c *check) readEntries() *Finding {
	server, err := c.target.Server()
	if placeholder.MatchString(c.target.Cluster.Server) {
		err = errors.New("the server is a template's placeholder that was never filled in")
	}
	if err != nil {
		return newFinding(FileInvalid, c.target.Locate(kubeconfig.KindCluster, "server"), "kubectl cannot use it: %v.", err).
			hint("write it as server: https://HOST:6443")
	}
	c.result.Server = server.String()
	if finding := c.checkReferences(server.Scheme == "https"); finding != nil {
		return finding
	}
	config, err := c.target.RESTConfig()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		c.starved = isStarvation(err)
		return newFinding(FileInvalid, c.blamedEntry(err.Error()), "kubectl refuses this context: %s.",
			strings.TrimSuffix(strings.TrimPrefix(err.Error(), "invalid configuration: "), ".")).
			hint("mend that entry, as the message says")
	}
	c.server = probe.Server{URL: server, Config: config}
	switch {
	case len(config.CAData) > 0 && config.Insecure:
		return newFinding(FileInvalid, c.target.Locate(kubeconfig.KindCluster, "insecure-skip-tls-verify"),
			"kubectl refuses a cluster that has both a CA and insecure-skip-tls-verify.").hint("remove insecure-skip-tls-verify")
	case len(config.CAData) > 0 && len(certs.Parse(config.CAData)) == 0:
		return newFinding(CAInvalid, c.caPosition(), "The CA holds no certificate: %s.", describeDamage(config.CAData)).hint("%s", c.fetchCA())
	}
	return c.readCredential()
}

// blamedEntry goes by the words of client-go's validation, which has no types.
func (c *check) blamedEntry(message string) kubeconfig.Position {
	for _, field := range []string{"certificate-authority", "proxy-url"} {
		if strings.Contains(message, field) {
			return c.target.Locate(kubeconfig.KindCluster, field)
		}
	}
	return cmp.Or(c.target.Locate(kubeconfig.KindUser), c.target.Locate(kubeconfig.KindContext))
}

func (c *check) caPosition() kubeconfig.Position {
	return c.target.Locate(kubeconfig.KindCluster, "certificate-authority-data", "certificate-authority")
}

// describeDamage guesses what happened to data that should be PEM.
func describeDamage(data []byte) string {
	if encoded := base64.StdEncoding.EncodeToString(data); encoded == "DATA+OMITTED" || encoded == "REDACTED" {
		return "it is the placeholder that `kubectl config view` prints without --raw"
	}
	if certs.IsPEM(data) {
		return "it is PEM, but of another kind, or damaged inside"
	}
	if recovered, damage := certs.Recover(data); recovered != nil {
		return damage
	}
	return "it is not PEM, or was cut short"
}
