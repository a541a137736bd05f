package tunnel

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// HTTPS_PROXY is not among the variables: it would send a tool's other traffic to a proxy that refuses it.
const (
	envKubeconfig = "KUBECONFIG"
	envContext    = "KUBECTL_BASTION_CONTEXT"
	envOverlay    = "KUBECTL_BASTION_OVERLAY"
	envProxy      = "KUBECTL_BASTION_PROXY"
	// envSelectors lists the selectors that the scope set, to tell them from the user's own.
	envSelectors = "KUBECTL_BASTION_SELECTORS"

	envAnsibleContext = "K8S_AUTH_CONTEXT"
	envAnsibleProxy   = "K8S_AUTH_PROXY"
	envAnsibleNoProxy = "K8S_AUTH_NO_PROXY"
	envTerraformProxy = "KUBE_PROXY_URL"
)

// noHost stands in for NO_PROXY, which from version 36 would take Python's client round the proxy. Ansible
// passes over an empty value.
const noHost = "none.invalid"

// Overlay gives the overlay's path.
func (s *Scope) Overlay() string { return s.files.overlay() }

// Environ gives the command's environment, made from the one that it would otherwise have.
func (s *Scope) Environ(environ []string) []string {
	list := []string{s.files.overlay()}
	if !s.options.Flatten {
		// Go takes the first file's current-context, and Python the last's.
		list = slices.Concat(list, s.summary.Files, list)
	}
	added := []string{
		envKubeconfig + "=" + strings.Join(list, string(os.PathListSeparator)),
		envOverlay + "=" + s.files.overlay(),
		envContext + "=" + s.summary.Context,
		envAnsibleContext + "=" + s.summary.Context,
	}
	if slices.ContainsFunc(s.clusters, func(c *cluster) bool { return c.port != "" }) {
		// Clients differ on which spelling wins.
		upper, lower := lookup(environ, "NO_PROXY"), lookup(environ, "no_proxy")
		added = append(added, "NO_PROXY="+withLoopback(cmp.Or(upper, lower)))
		added = append(added, "no_proxy="+withLoopback(cmp.Or(lower, upper)))
	}
	return slices.Concat(Outside(environ), added, s.selections(environ), s.addresses())
}

// addresses gives the variables that name the scope's ports.
func (s *Scope) addresses() []string {
	var variables []string
	if s.options.Dial != nil {
		proxy := cmp.Or(s.summary.ToolProxy, s.summary.Proxy)
		// Terraform reads its own files and not the overlay, so the proxy is its way in either mode.
		variables = append(variables, envTerraformProxy+"="+proxy)
		if s.options.Mode != ModePort {
			variables = append(variables, envProxy+"="+proxy, envAnsibleProxy+"="+proxy)
			variables = append(variables, envAnsibleNoProxy+"="+noHost)
		}
	}
	for _, each := range s.forwards {
		if name := each.Forward.name; name != "" {
			host, port, _ := net.SplitHostPort(each.Address)
			variables = append(variables, name+"_HOST="+host, name+"_PORT="+port, name+"_ADDR="+each.Address)
		}
	}
	return variables
}

func withLoopback(list string) string {
	if list == "*" { // which means everything only when it stands alone
		return list
	}
	for _, host := range []string{loopback, "localhost"} {
		if !slices.Contains(strings.Split(list, ","), host) {
			list += "," + host
		}
	}
	return strings.TrimPrefix(list, ",")
}

// Outside gives environ without what a scope added to it.
func Outside(environ []string) []string {
	overlay := lookup(environ, envOverlay)
	if overlay == "" {
		return slices.Clone(environ)
	}
	scope, _ := scopeFiles(strings.TrimSuffix(overlay, overlaySuffix)).readSummary() // gone, if the scope has ended
	proxy := cmp.Or(scope.ToolProxy, scope.Proxy, lookup(environ, envProxy))
	own := append(selectorsSetIn(environ), envOverlay, envContext, envSelectors)

	var outside []string
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case slices.Contains(own, name):
		case name == envAnsibleContext && value == lookup(environ, envContext):
		case slices.Contains([]string{envProxy, envAnsibleProxy, envTerraformProxy}, name) && value == proxy:
		case name == envAnsibleNoProxy && value == noHost:
		case name == envKubeconfig:
			files := slices.DeleteFunc(filepath.SplitList(value), func(file string) bool { return file == overlay })
			if len(files) == 0 { // a flattened overlay stood alone
				files = scope.Files
			}
			outside = append(outside, name+"="+strings.Join(files, string(os.PathListSeparator)))
		default:
			outside = append(outside, variable)
		}
	}
	return outside
}

// lookup gives the last value, as a process would get it.
func lookup(environ []string, name string) string {
	for _, variable := range slices.Backward(environ) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}
