package diagnose

import (
	"crypto/x509"
	"fmt"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const (
	// toleratedSkew is the time by which Kubernetes backdates the certificates that it issues.
	toleratedSkew = 5 * time.Minute
	setTheClock   = "set the clock that is wrong; on Linux: sudo timedatectl set-ntp true"
)

func wrongClock(clock tlsfault.Clock, what string, certificate *x509.Certificate, at kubeconfig.Position) *Finding {
	if clock.Skew == 0 {
		const format = "%s is not valid for another %s: this machine's clock is behind, or its issuer's was ahead."
		wait := certificate.NotBefore.Sub(clock.Now).Round(time.Second)
		finding := newError(model.ClockSkew, at, fmt.Sprintf(format, what, wait), setTheClock)
		return finding.show("valid from", date(certificate.NotBefore)).show("this machine", date(clock.Now))
	}
	finding := clocksDiffer(clock, at)
	finding.Message += " " + what + " is not valid by both."
	return finding.show("valid", date(certificate.NotBefore)+" to "+date(certificate.NotAfter))
}

func skewWarning(e *evidence.Context) *Finding {
	if e.Clock.Skew.Abs() <= toleratedSkew {
		return nil
	}
	return clocksDiffer(e.Clock, atServer(e)).asWarning()
}

func clocksDiffer(clock tlsfault.Clock, at kubeconfig.Position) *Finding {
	direction := "behind"
	if clock.Skew < 0 {
		direction = "ahead of"
	}
	difference := clock.Skew.Abs().Round(time.Minute)
	message := fmt.Sprintf("This machine's clock is %s %s the server's.", difference, direction)
	finding := newError(model.ClockSkew, at, message, setTheClock)
	return finding.show("this machine", date(clock.Now)).show("server", date(clock.ServerNow()))
}
