package repair

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const chooseAnotherName = "choose another with --name NAME"

// findPresent names the context that an earlier run added, if any. It must still work, since a plain copy
// of a control plane's file has the same CA and credential, and an address that leads nowhere.
func (i Import) findPresent(
	ctx context.Context, surveyor *survey.Surveyor, existing *kubeconfig.Config, entries kubeconfig.Addition,
) (string, error) {
	candidates := []string{entries.Name}
	if i.Name == "" {
		candidates = append(candidates, existing.Contexts()...)
	}
	for _, name := range candidates {
		target, err := existing.Select(overridesFor(name, Import{}))
		if name == "" || err != nil || !i.isSame(target, entries) {
			continue
		}
		verdict, err := surveyor.One(ctx, discover.Source{Config: existing}, name)
		if err != nil {
			return "", err
		}
		fault := verdict.Cause()
		if fault == nil {
			return name, nil
		}
		if name == entries.Name {
			const format = "the context %q has this cluster and credential already, but fails with %s"
			return "", &ImportError{
				Err:     fmt.Errorf(format, name, fault.Code),
				Hint:    "kubectl kubeconfig-audit says how to mend it; or add a second context with --name NAME",
				Finding: &fault.Finding,
			}
		}
	}
	return "", nil
}

// isSame leaves the host aside where a CA tells the cluster, since an import may have chosen another.
func (i Import) isSame(present *kubeconfig.Target, entries kubeconfig.Addition) bool {
	server, err := present.Server()
	if err != nil || present.User == nil {
		return false
	}
	wanted := entries.Cluster
	o := Trust{}.offerOf(present)
	isAtSameServer := server.String() == wanted.Server
	if len(o.ca) > 0 && i.Server == "" {
		isAtSameServer = strings.Trim(server.Path, "/") == strings.Trim(mustParse(wanted.Server).Path, "/")
	}
	return isAtSameServer && slices.Equal(certs.Pins(o.ca), certs.Pins(wanted.CertificateAuthorityData)) &&
		bytes.Equal(o.certificate, entries.User.ClientCertificateData) && o.token == entries.User.Token &&
		slices.Equal(present.User.ImpersonateGroups, entries.User.ImpersonateGroups) &&
		reflect.DeepEqual(present.User.Exec, entries.User.Exec) &&
		reflect.DeepEqual(present.User.AuthProvider, entries.User.AuthProvider) &&
		present.User.Username == entries.User.Username && present.User.Impersonate == entries.User.Impersonate
}

// checkNameIsFree refuses a name that an entry has, or that a context asks for in vain. That context would
// take the new credential to its own server, or its own credential to the new one.
func checkNameIsFree(existing *kubeconfig.Config, name string) error {
	for _, kind := range mend.Kinds {
		at := existing.Locate(kind, name)
		if at.File == "" {
			continue
		}
		remedy := chooseAnotherName
		if kind == kubeconfig.KindContext {
			fix := []string{"kubectl", "kubeconfig-audit", "fix", model.AsArgument(at.File), "--context=" + name}
			remedy += "; to bring that context up to date instead: " + shellescape.QuoteCommand(fix) +
				" --from-host DEST  (or --from FILE)"
		}
		return refuseImport(remedy, "%s has another %s named %q, and import overwrites none", at, kind, name)
	}
	for _, other := range existing.Contexts() {
		for _, kind := range []kubeconfig.Kind{kubeconfig.KindCluster, kubeconfig.KindUser} {
			if existing.Uses(other, kind) == name {
				const format = "the context %q names a %s %q that no file defines, and would get the new one"
				return refuseImport(chooseAnotherName+", or remove that context", format, other, kind, name)
			}
		}
	}
	return nil
}
