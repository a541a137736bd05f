package diagnose

import (
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// rootCause looks for what lies behind an error: an entry of another file, or a field that kubectl dropped.
func rootCause(e *evidence.Context, symptom *Finding) *Finding {
	if symptom == nil || !symptom.IsError() {
		return symptom
	}
	for _, shadow := range hiddenEntries(e) {
		leadsElsewhere := shadow.Kind == kubeconfig.KindCluster && symptom.Code != model.BastionFailed
		if leadsElsewhere || symptom.IsAboutCredential() {
			return shadowed(shadow).showResult(*symptom)
		}
	}
	stray, found := strayBehind(e.Target, symptom.Code)
	if found {
		problem := fmt.Sprintf("%q should be %q", stray.Written, stray.Meant)
		if stray.Misplaced {
			problem = fmt.Sprintf("%q is not indented far enough", stray.Written)
		}
		message := problem + ", so kubectl drops it. " + symptom.Message
		symptom = newError(symptom.Code, stray.Position, message, "correct that line")
	}
	if !symptom.IsAboutReach() && len(mend.Changes(e)) > 0 {
		symptom.ByHand = symptom.Hint
		symptom.Hint = fixCommand(e)
	}
	return symptom
}

// hiddenEntries are the cluster and the user of the context's own file, where it gets those of an earlier one.
func hiddenEntries(e *evidence.Context) []kubeconfig.Shadow {
	if e.Target == nil {
		return nil
	}
	file := e.Source.Config.FileOf(kubeconfig.KindContext, e.Name)
	var hidden []kubeconfig.Shadow
	for _, kind := range []kubeconfig.Kind{kubeconfig.KindCluster, kubeconfig.KindUser} {
		name := e.Target.Entry(kind)
		for _, shadow := range e.Source.Shadows {
			if shadow.Kind == kind && shadow.Name == name && shadow.Hidden.File == file {
				hidden = append(hidden, shadow)
			}
		}
	}
	return hidden
}

func shadowed(shadow kubeconfig.Shadow) *Finding {
	message := fmt.Sprintf("Two files define the %s %q, and kubectl takes the first whole.", shadow.Kind, shadow.Name)
	hint := "rename it in one of them, or give each file to kubectl by itself with --kubeconfig"
	if shadow.Kind == "" {
		message = fmt.Sprintf("The file has %s twice, as after `cat`, and kubectl reads only the last.", shadow.Name)
		hint = "split it in two, then merge them: KUBECONFIG=A:B kubectl config view --flatten"
	}
	finding := newError(model.ShadowedEntry, shadow.Hidden, message, hint)
	return finding.show("in force", shadow.Winner.String()).show("hidden", shadow.Hidden.String())
}

// fieldsBehind are those whose absence gives a code.
var fieldsBehind = map[model.Code][]string{
	model.CAMissing:    {"certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify"},
	model.NameMismatch: {"tls-server-name"},
	model.Unreachable:  {"proxy-url"},
	model.TLSFailed:    {"proxy-url", "tls-server-name"},
	model.FileInvalid:  {"server", "client-key", "client-key-data"},
	model.CredentialMissing: {
		"user", "client-certificate", "client-certificate-data", "token", "tokenFile", "exec", "auth-provider",
	},
}

func strayBehind(target *kubeconfig.Target, code model.Code) (kubeconfig.Stray, bool) {
	for _, kind := range mend.Kinds {
		for _, stray := range target.Strays(kind) {
			if slices.Contains(fieldsBehind[code], stray.Meant) {
				return stray, true
			}
		}
	}
	return kubeconfig.Stray{}, false
}

func dangling(e *evidence.Context, kind kubeconfig.Kind, name string) *Finding {
	at := e.Source.Config.Locate(kubeconfig.KindContext, e.Name, string(kind))
	if name == "" {
		// prune does not take this: the name is probably there, under a misspelt key.
		hint := fmt.Sprintf("add a `%s:` line to it, or check that line's spelling and indentation", kind)
		return newError(model.FileInvalid, at, fmt.Sprintf("The context names no %s.", kind), hint)
	}
	message := fmt.Sprintf("The context names the %s %q, and no file defines it.", kind, name)
	hint := "correct the name, or remove the context: " + auditCommand(e.Source, "prune", "--context="+e.Name)
	return newError(model.DanglingReference, at, message, hint)
}
