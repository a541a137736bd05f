package tunnel

import (
	"slices"
	"strings"
)

// Named says which parts of a target the user asked for by name, as with --context. Those are handed
// on to tools that do not read KUBECONFIG. The others are not: version 2 of Terraform's provider puts a
// variable before its own block, so a mere default would override a context that the user wrote there.
type Named struct {
	Context, Cluster, User bool
	// Namespace has no variable. It wins over the one that was chosen in an exported file.
	Namespace bool
}

// selector is a variable by which a tool picks an entry of a kubeconfig.
type selector struct {
	variable string
	// entry is the name of the scope's own.
	entry string
	named bool
}

// serverVariables give helm, Ansible or Terraform a server, or a file, in place of the overlay's.
var serverVariables = []string{"HELM_KUBEAPISERVER", "K8S_AUTH_KUBECONFIG", "K8S_AUTH_HOST", "KUBE_HOST"}

func (s *Scope) selectors() []selector {
	target, named := s.options.Target, s.options.Named
	return []selector{
		{"KUBE_CTX", target.Name, named.Context},
		{"KUBE_CTX_CLUSTER", target.Context.Cluster, named.Cluster},
		{"KUBE_CTX_AUTH_INFO", target.Context.AuthInfo, named.User},
		{"HELM_KUBECONTEXT", target.Name, named.Context},
	}
}

// selections sets the selectors that were named, for this scope or for the one around it.
func (s *Scope) selections(environ []string) []string {
	inherited := selectorsSetIn(environ)
	var names, variables []string
	for _, each := range s.selectors() {
		if each.named || slices.Contains(inherited, each.variable) {
			names = append(names, each.variable)
			variables = append(variables, each.variable+"="+each.entry)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return append(variables, envSelectors+"="+strings.Join(names, " "))
}

func selectorsSetIn(environ []string) []string { return strings.Fields(lookup(environ, envSelectors)) }

// Conflicts names the variables of a command's environment that may lead a tool to another cluster,
// or make it another user.
func (s *Scope) Conflicts(environ []string) []string {
	var names []string
	for _, each := range s.selectors() {
		value := lookup(environ, each.variable)
		if value != "" && value != each.entry {
			names = append(names, each.variable)
		}
	}
	for _, name := range serverVariables {
		if lookup(environ, name) != "" {
			names = append(names, name)
		}
	}
	return names
}
