package audit

import (
	"fmt"
	"slices"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

var (
	allKinds = []kubeconfig.Kind{kubeconfig.KindContext, kubeconfig.KindCluster, kubeconfig.KindUser}
	// entryKinds are those that a context names.
	entryKinds = allKinds[1:]
)

// isAboutTrust is a cause that another CA could remove.
func (c Code) isAboutTrust() bool {
	return slices.Contains([]Code{CAMismatch, CAMissing, CAInvalid, CAExpired, InsecureTLS}, c)
}

// isAboutCredential is a cause that another credential could remove.
func (c Code) isAboutCredential() bool {
	return slices.Contains([]Code{
		ClientCertRejected, ClientCertExpired, ClientCertExpiring, ClientCertInvalid, ClientKeyMismatch,
		TokenRejected, TokenExpired, CredentialMissing,
	}, c)
}

// traceToRoot looks for what lies behind a failure: an entry of another file, or a field that kubectl dropped.
func (c *check) traceToRoot(symptom *Finding) *Finding {
	for _, kind := range entryKinds {
		if shadow, found := c.source.hidden[entryIn(c.result.File, kind, c.target.Entry(kind))]; found {
			c.captors = append(c.captors, shadow)
		}
	}
	if symptom == nil || !symptom.isError() {
		return symptom
	}
	for _, shadow := range c.captors {
		if shadow.Kind == kubeconfig.KindCluster && symptom.Code != BastionFailed || symptom.Code.isAboutCredential() {
			return shadowFinding(shadow).show("result", "%s: %s", symptom.Code, symptom.Message)
		}
	}
	if stray, found := c.strayBehind(symptom.Code); found {
		problem := fmt.Sprintf("%q should be %q", stray.Written, stray.Meant)
		if stray.Misplaced {
			problem = fmt.Sprintf("%q is not indented far enough", stray.Written)
		}
		symptom = newFinding(symptom.Code, stray.Position, "%s, so kubectl drops it. %s", problem, symptom.Message).hint("correct that line")
	}
	if len(c.mendings()) > 0 && symptom.Code != BastionFailed && symptom.Code != Unreachable {
		symptom.hint("%s", c.fix())
	}
	return symptom
}

// strayBehind takes only a field whose absence gives that code.
func (c *check) strayBehind(code Code) (kubeconfig.Stray, bool) {
	needed := map[Code][]string{
		CAMissing:         {"certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify"},
		NameMismatch:      {"tls-server-name"},
		Unreachable:       {"proxy-url"},
		FileInvalid:       {"server", "client-key", "client-key-data"},
		CredentialMissing: {"user", "client-certificate", "client-certificate-data", "token", "tokenFile", "exec", "auth-provider"},
	}[code]
	for _, kind := range allKinds {
		for _, stray := range c.target.Strays(kind) {
			if slices.Contains(needed, stray.Meant) {
				return stray, true
			}
		}
	}
	return kubeconfig.Stray{}, false
}

func (c *check) dangling(kind kubeconfig.Kind, name string) *Finding {
	at := c.source.Config.Locate(kubeconfig.KindContext, c.result.Name, string(kind))
	if name == "" {
		// prune does not take this: the name is probably there, under a misspelt key.
		return newFinding(FileInvalid, at, "The context names no %s.", kind).hint("add a `%s:` line to it, or check that line's spelling and indentation", kind)
	}
	return newFinding(DanglingReference, at, "The context names the %s %q, and no file defines it.", kind, name).
		hint("correct the name, or remove the context: %s", c.source.command("prune", "--context="+c.result.Name))
}
