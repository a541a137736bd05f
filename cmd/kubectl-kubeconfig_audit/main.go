// Command kubectl-kubeconfig_audit is the `kubectl kubeconfig-audit` plugin.
// kubectl reads the underscore in its name as a dash.
package main

import (
	"os"

	"github.com/kubectl-belay/belay/plugins/kubeconfigaudit"
)

func main() {
	os.Exit(kubeconfigaudit.Main(os.Args[1:]))
}
