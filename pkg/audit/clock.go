package audit

import (
	"crypto/x509"
	"time"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const (
	// clockNoise covers the Date header's whole seconds, and a slow reply.
	clockNoise = time.Minute
	// toleratedSkew is the time by which Kubernetes backdates the certificates that it issues.
	toleratedSkew = 5 * time.Minute
	setTheClock   = "set the clock that is wrong; on Linux: sudo timedatectl set-ntp true"
)

func (c *check) noteClock(server time.Time) {
	if skew := time.Until(server); !server.IsZero() && skew.Abs() > clockNoise {
		c.skew = skew
	}
}

// serverNow is the time by which the server judges a credential.
func (c *check) serverNow() time.Time { return time.Now().Add(c.skew) }

func isValidAt(certificate *x509.Certificate, now time.Time) bool {
	return !now.Before(certificate.NotBefore) && !now.After(certificate.NotAfter)
}

// isClockAtFault is true of a certificate from the future, and of one on which the two clocks disagree.
func (c *check) isClockAtFault(certificate *x509.Certificate) bool {
	return time.Now().Before(certificate.NotBefore) || isValidAt(certificate, time.Now()) != isValidAt(certificate, c.serverNow())
}

func (c *check) clockAtFault(what string, certificate *x509.Certificate, at kubeconfig.Position) *Finding {
	if c.skew == 0 {
		return newFinding(ClockSkew, at, "%s is not valid for another %s: this machine's clock is behind, or its issuer's was ahead.",
			what, time.Until(certificate.NotBefore).Round(time.Second)).
			show("valid from", "%s", date(certificate.NotBefore)).show("this machine", "%s", date(time.Now())).hint(setTheClock)
	}
	finding := c.skewFinding(at).show("valid", "%s to %s", date(certificate.NotBefore), date(certificate.NotAfter))
	finding.Message += " " + what + " is not valid by both."
	return finding
}

func (c *check) skewWarning() *Finding {
	if c.skew.Abs() <= toleratedSkew {
		return nil
	}
	return c.skewFinding(c.target.Locate(kubeconfig.KindCluster, "server")).asWarning()
}

func (c *check) skewFinding(at kubeconfig.Position) *Finding {
	direction := "behind"
	if c.skew < 0 {
		direction = "ahead of"
	}
	return newFinding(ClockSkew, at, "This machine's clock is %s %s the server's.", c.skew.Abs().Round(time.Minute), direction).
		show("this machine", "%s", date(time.Now())).show("server", "%s", date(c.serverNow())).hint(setTheClock)
}
