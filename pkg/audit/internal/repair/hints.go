package repair

import (
	"errors"
	"fmt"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
)

// stillFails is a source of trust whose CA or credential does not pass either.
type stillFails struct{ finding diagnose.Finding }

func (s *stillFails) Error() string {
	return fmt.Sprintf("what the source of trust gives fails too, with %s: %s", s.finding.Code, s.finding.Message)
}

// hintFor says what to do after a refusal. The finding's own hint is mostly the fix that has just
// failed, so it stays only where it is certain to be something else.
func (f *fixer) hintFor(refusal error, finding diagnose.Finding, verdict *diagnose.Verdict) string {
	e := verdict.Evidence
	bastion, isBastion := errors.AsType[*model.BastionError](refusal)
	still, isStill := errors.AsType[*stillFails](refusal)
	switch {
	case isBastion && bastion.Hint != "":
		return bastion.Hint
	case errors.Is(refusal, errIdentityChange):
		return diagnose.FetchOwn(e) + "; to become the other user, add --allow-identity-change"
	case errors.Is(refusal, errNotNamed):
		return "to take it all the same, name this context with " + shellescape.Quote("--context="+e.Name)
	case errors.Is(refusal, errNotProved):
		// A fault on the way to the server comes after any that the file itself shows.
		return byHand(verdict.Findings[len(verdict.Findings)-1])
	case errors.Is(refusal, errNoTrust) && diagnose.IsInstallersAdmin(e):
		return "add --from FILE (a fresh kubeconfig), --from-host DEST (a control plane, over SSH) " +
			"or --ca-hash sha256:HEX"
	case errors.Is(refusal, errNoTrust) && finding.IsAboutTrust():
		return diagnose.FetchCA(e)
	case errors.Is(refusal, errNoTrust), errors.Is(refusal, errOnlyAPin):
		return diagnose.FetchAgain(e)
	case isStill:
		return hintAboutSource(f.trust, still.finding, verdict)
	case errors.Is(refusal, errNotForFix), errors.Is(refusal, errNotEditable):
		return byHand(finding)
	}
	return doubtSource(f.trust)
}

// hintAboutSource is for what still fails once the source of trust has been taken.
func hintAboutSource(trust Trust, still diagnose.Finding, verdict *diagnose.Verdict) string {
	remedies := diagnose.Remedies(verdict.Evidence)
	switch {
	case still.Code == model.ClientCertDropped, !still.IsAboutTrust() && !still.IsAboutCredential():
		return byHand(still)
	case still.Code == model.ServersDiffer:
		return "take the server that differs out of the load balancer, or finish the rotation on it"
	case still.Code == model.CAExpired, still.Code == model.CAExpiring:
		return "the source of trust has no newer CA; " + remedies.ReplaceCA
	case still.IsAboutTrust():
		return doubtSource(trust)
	case still.Code.IsAboutExpiry() && trust.Remote:
		return "the control plane's own credential needs renewing; " + remedies.RenewAdmin
	}
	return "the source of trust needs a newer credential; check too that no load balancer ends TLS on the way"
}

func doubtSource(trust Trust) string {
	if trust.pin != "" {
		return "check that the pin and the server's address are of the same cluster, or take a fresh kubeconfig instead"
	}
	return "check that the source of trust and the server's address are of the same cluster, and your VPN or proxy"
}

// byHand is the finding's remedy without fix.
func byHand(finding diagnose.Finding) string {
	switch {
	case finding.Code == model.ClientCertDropped:
	case finding.IsAboutTrust(), finding.IsAboutCredential():
		return "correct that entry in an editor, or replace it from a fresh kubeconfig"
	case finding.ByHand != "":
		return finding.ByHand
	}
	return finding.Hint
}
