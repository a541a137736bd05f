//go:build lab

package lab_test

import (
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// withCredentialPlugin is the workstation, for an administrator whose token comes from a program.
func withCredentialPlugin(t *testing.T) shell.Shell {
	apply(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: sso}}\n---\n"+
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: sso}, "+
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, "+
		"subjects: [{kind: ServiceAccount, name: sso, namespace: default}]}")
	const version = "client.authentication.k8s.io/v1beta1"
	token := admin(t, "create", "token", "sso")
	expect.NoError(t, lab.WriteFile("sso.json",
		`{"apiVersion": "`+version+`", "kind": "ExecCredential", "status": {"token": "`+token+`"}}`))
	onWorkstation(t, `cp .kube/config sso.conf; export KUBECONFIG=sso.conf
		kubectl config set-credentials sso --exec-api-version "$1" --exec-command cat --exec-arg "$HOME/sso.json"
		kubectl config set-context --current --user sso`, version)
	return workstation().With("KUBECONFIG=sso.conf")
}
