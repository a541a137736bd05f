// Package diagnose turns evidence into findings. Its functions are pure: they read no file, ask no
// server and look at no clock.
package diagnose

import (
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Verdict is the judgement of one context.
type Verdict struct {
	Evidence *evidence.Context
	Result   model.Context
	Findings []Finding
	// Accepted is a credential that the server took.
	Accepted bool
}

// Context follows kubectl's steps, and names the root cause of the first that fails.
func Context(e *evidence.Context) *Verdict {
	v := &Verdict{Evidence: e, Accepted: isAccepted(e)}
	v.Result = model.Context{Name: e.Name, File: e.Source.Config.FileOf(kubeconfig.KindContext, e.Name)}
	switch {
	case e.Name == "":
		at := e.Source.Config.Locate(kubeconfig.KindContext, "")
		v.add(newWarning(model.FileInvalid, at, "A context has no name.", "give it one, or remove it"))
	case e.Target == nil:
		v.add(dangling(e, kubeconfig.KindCluster, e.Source.Config.Uses(e.Name, kubeconfig.KindCluster)))
	default:
		v.judge(e)
	}
	if v.Accepted {
		v.Result.User = e.Credential.Redact(e.Live.Reply.User)
		v.Result.Expires = credentialExpiry(e)
	}
	if e.Target != nil {
		v.setExpiries(e)
	}
	v.Result.Status = v.status()
	return v
}

// WouldConnect says whether kubectl would get as far as the server.
func WouldConnect(e *evidence.Context) bool { return e.Target != nil && localFault(e) == nil }

func (v *Verdict) judge(e *evidence.Context) {
	if serverURLFault(e) == nil {
		v.Result.Server = e.URL.String()
	}
	if e.Live.Outcome == evidence.NotReached {
		// This is a cause of its own: it would stop kubectl even once the server answers.
		v.add(certainRejection(e))
	}
	fault := localFault(e)
	var someLost *Finding
	if fault == nil {
		fault, someLost = liveFault(e)
	}
	v.add(rootCause(e, fault))
	// Beside an error, warnings would be noise.
	if v.Cause() != nil {
		return
	}
	v.add(someLost)
	v.add(insecureWarning(e))
	v.add(credentialWarning(e))
	for _, warning := range expiryWarnings(e) {
		v.add(warning)
	}
	v.add(skewWarning(e))
	for _, shadow := range hiddenEntries(e) {
		v.add(shadowed(shadow).asWarning())
	}
}

func (v *Verdict) add(finding *Finding) {
	if finding != nil {
		finding.Context = v.Result.Name
		v.Findings = append(v.Findings, *finding)
	}
}

// Cause is the first error, or nil.
func (v *Verdict) Cause() *Finding {
	i := slices.IndexFunc(v.Findings, Finding.IsError)
	if i < 0 {
		return nil
	}
	return &v.Findings[i]
}

func (v *Verdict) status() model.Status {
	switch {
	case v.Cause() != nil:
		return model.StatusError
	case !v.Accepted && v.Evidence.Target != nil:
		return model.StatusUnverified
	case len(v.Findings) > 0:
		return model.StatusWarning
	}
	return model.StatusOK
}
