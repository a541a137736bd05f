package audit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// check is the audit of one context. It follows kubectl's steps, and stops at the first that fails.
type check struct {
	source  *sourceAudit
	options *Options

	target     *kubeconfig.Target
	server     probe.Server
	route      Route
	credential credential
	// reviewed is who the server takes the credential for, unless the context impersonates.
	reviewed identity.Identity
	// skew is how far the server's clock is ahead of this machine's.
	skew time.Duration
	// captors are entries of this context's own file, in whose place it gets those of an earlier one.
	captors []kubeconfig.Shadow

	// trusted is a server that passed verification, and accepted a credential that it took.
	trusted, accepted bool
	wantsTLS, starved bool

	result   Context
	findings []Finding
}

func (a *sourceAudit) newCheck(name string) *check {
	return &check{source: a, options: a.options, result: Context{Name: name, File: a.Config.FileOf(kubeconfig.KindContext, name)}}
}

func (c *check) run(ctx context.Context) error {
	overrides := c.options.Overrides
	overrides.CurrentContext = c.result.Name
	var err error
	c.target, err = c.source.Config.Select(overrides)
	missing, isMissing := errors.AsType[*kubeconfig.MissingError](err)
	switch {
	case c.result.Name == "":
		c.target = nil
		c.add(newFinding(FileInvalid, c.source.Config.Locate(kubeconfig.KindContext, ""), "A context has no name.").
			hint("give it one, or remove it").asWarning())
	case isMissing && missing.Kind == kubeconfig.KindCluster && overrides.Context.Cluster == "":
		c.add(c.dangling(missing.Kind, missing.Name))
	case err != nil:
		return err
	default:
		c.diagnose(ctx)
	}
	if c.starved {
		return ErrNoDescriptors
	}
	c.result.Status = c.status()
	return nil
}

func (c *check) diagnose(ctx context.Context) {
	finding := c.readEntries()
	switch {
	case finding != nil:
	case c.options.Offline:
		finding = c.certainDistrust()
		if finding == nil {
			finding = c.certainRejection()
		}
	default:
		finding = c.askServer(ctx)
	}
	c.add(c.traceToRoot(finding))
	if c.cause() == nil {
		c.addWarnings()
	}
}

// addWarnings is for a context that works, or may: beside an error they would be noise.
func (c *check) addWarnings() {
	if c.server.Config.Insecure {
		c.add(newFinding(InsecureTLS, c.target.Locate(kubeconfig.KindCluster, "insecure-skip-tls-verify"),
			"The server's certificate is not checked, so anyone on the way can pose as it.").hint("%s", c.fetchCA()).asWarning())
	}
	c.add(c.harmlessFault())
	c.add(c.skewWarning())
	for _, shadow := range c.captors {
		c.add(shadowFinding(shadow).asWarning())
	}
}

func (c *check) add(finding *Finding) {
	if finding != nil {
		finding.Context = c.result.Name
		c.findings = append(c.findings, *finding)
	}
}

// cause is the first error, or nil.
func (c *check) cause() *Finding {
	if i := slices.IndexFunc(c.findings, Finding.isError); i >= 0 {
		return &c.findings[i]
	}
	return nil
}

func (c *check) status() Status {
	switch {
	case c.cause() != nil:
		return StatusError
	case !c.accepted && c.target != nil:
		return StatusUnverified
	case len(c.findings) > 0:
		return StatusWarning
	}
	return StatusOK
}
