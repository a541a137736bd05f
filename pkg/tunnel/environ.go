package tunnel

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	envKubeconfig = "KUBECONFIG"
	envContext    = "KUBECTL_BASTION_CONTEXT"
	envOverlay    = "KUBECTL_BASTION_OVERLAY"
)

// proxyVariables are for any tool, for Ansible and for Terraform. HTTPS_PROXY is not among them:
// it would send a tool's other traffic to a proxy that refuses it.
var proxyVariables = []string{"KUBECTL_BASTION_PROXY", "K8S_AUTH_PROXY", "KUBE_PROXY_URL"}

// Environ gives the command's environment, made from the one that it would otherwise have.
func (s *Scope) Environ(environ []string) []string {
	list := []string{s.files.overlay()}
	if !s.options.Flatten {
		// Go takes the first file's current-context, and Python the last's.
		list = slices.Concat(list, s.summary.Files, list)
	}
	environ = append(Outside(environ),
		envKubeconfig+"="+strings.Join(list, string(os.PathListSeparator)),
		envOverlay+"="+s.files.overlay(),
		envContext+"="+s.summary.Context,
		"K8S_AUTH_CONTEXT="+s.summary.Context,
	)
	if s.apiPort != "" {
		// Clients differ on which spelling wins.
		upper, lower := lookup(environ, "NO_PROXY"), lookup(environ, "no_proxy")
		environ = append(environ, "NO_PROXY="+withLoopback(cmp.Or(upper, lower)), "no_proxy="+withLoopback(cmp.Or(lower, upper)))
	}
	return append(environ, s.addresses()...)
}

// addresses gives the variables that name the scope's ports.
func (s *Scope) addresses() []string {
	var variables []string
	if s.summary.Proxy != "" && s.apiPort == "" {
		for _, name := range proxyVariables {
			variables = append(variables, name+"="+s.summary.Proxy)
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
	overlay, context, proxy := lookup(environ, envOverlay), lookup(environ, envContext), lookup(environ, proxyVariables[0])
	if overlay == "" {
		return slices.Clone(environ)
	}
	var outside []string
	for _, variable := range environ {
		switch name, value, _ := strings.Cut(variable, "="); {
		case name == envOverlay, name == envContext, name == "K8S_AUTH_CONTEXT" && value == context:
		case slices.Contains(proxyVariables, name) && value == proxy:
		case name == envKubeconfig:
			files := slices.DeleteFunc(filepath.SplitList(value), func(file string) bool { return file == overlay })
			if len(files) == 0 { // a flattened overlay stood alone
				s, _ := scopeFiles(strings.TrimSuffix(overlay, overlaySuffix)).readSummary()
				files = s.Files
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
