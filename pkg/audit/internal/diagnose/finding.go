package diagnose

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Finding is the report's, with what a repair needs to know besides.
type Finding struct {
	model.Finding
	// Gone says that the evidence fits a cluster that is no more, and not just a fault on the way to it.
	Gone bool
	// ByHand is what to do where the Hint is a fix that needs no source of trust, and that fix has failed.
	ByHand string

	// lost is a connection that ended, or met a server's own fault, before anything of the context was judged.
	lost bool
	// onSome is what fails on some of the servers, where they differ.
	onSome model.Code
	// servedBy is the certificate of the server that gave this finding, where it is one of several.
	servedBy *x509.Certificate
}

func newError(code model.Code, at kubeconfig.Position, message, hint string) *Finding {
	return &Finding{Finding: model.Finding{
		Code: code, Severity: model.SeverityError, File: at.File, Line: at.Line, Message: message, Hint: hint,
	}}
}

func newWarning(code model.Code, at kubeconfig.Position, message, hint string) *Finding {
	return newError(code, at, message, hint).asWarning()
}

func (f *Finding) asWarning() *Finding {
	f.Severity = model.SeverityWarning
	return f
}

func (f *Finding) show(label, value string) *Finding {
	f.Evidence = append(f.Evidence, model.Evidence{Label: label, Value: value})
	return f
}

// mostCAsShown keeps a bundle of the world's roots from filling the screen.
const mostCAsShown = 5

func (f *Finding) showCAs(label string, cas []*x509.Certificate, most int) *Finding {
	for _, ca := range cas[:min(len(cas), most)] {
		f.show(label, certs.PinOf(ca).Short()+"  created "+date(ca.NotBefore))
	}
	return f
}

// showResult adds a finding that follows from this one.
func (f *Finding) showResult(symptom Finding) *Finding {
	return f.show("result", fmt.Sprintf("%s: %s", symptom.Code, symptom.Message))
}

// IsError is true of whatever stops kubectl.
func (f Finding) IsError() bool { return f.Severity == model.SeverityError }

// IsAboutTrust is a cause that another CA could remove.
func (f Finding) IsAboutTrust() bool {
	codes := []model.Code{
		model.CAMismatch, model.CAMissing, model.CAInvalid, model.CAExpired, model.CAExpiring, model.InsecureTLS,
	}
	return slices.Contains(codes, cmp.Or(f.onSome, f.Code))
}

// IsAboutCredential is a cause that another credential could remove.
func (f Finding) IsAboutCredential() bool {
	codes := []model.Code{
		model.ClientCertRejected, model.ClientCertExpired, model.ClientCertExpiring, model.ClientCertInvalid,
		model.ClientKeyMismatch, model.TokenRejected, model.TokenExpired, model.TokenExpiring, model.CredentialMissing,
		model.ClientCertDropped,
	}
	return slices.Contains(codes, cmp.Or(f.onSome, f.Code))
}

// IsAboutReach is a server that was not heard.
func (f Finding) IsAboutReach() bool {
	return f.Code == model.Unreachable || f.Code == model.BastionFailed || f.Code == model.TLSFailed || f.lost
}

func (f *Finding) asLost() *Finding {
	f.lost = true
	return f
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

func atServer(e *evidence.Context) kubeconfig.Position { return inCluster(e, "server") }

func inCluster(e *evidence.Context, fields ...string) kubeconfig.Position {
	return e.Target.Locate(kubeconfig.KindCluster, fields...)
}

func inUser(e *evidence.Context, fields ...string) kubeconfig.Position {
	return e.Target.Locate(kubeconfig.KindUser, fields...)
}

func atCA(e *evidence.Context) kubeconfig.Position {
	return inCluster(e, "certificate-authority-data", "certificate-authority")
}

func atCertificate(e *evidence.Context) kubeconfig.Position {
	return inUser(e, "client-certificate-data", "client-certificate", "exec")
}

func atToken(e *evidence.Context) kubeconfig.Position {
	return inUser(e, "tokenFile", "token", "exec", "auth-provider")
}

func atUserOrContext(e *evidence.Context) kubeconfig.Position {
	return cmp.Or(inUser(e), e.Target.Locate(kubeconfig.KindContext))
}

// withoutPath is for a message that names the path itself, or must not.
func withoutPath(err error) error {
	pathError, ok := errors.AsType[*fs.PathError](err)
	if ok {
		return pathError.Err
	}
	return err
}
