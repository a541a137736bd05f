// Package program reads how a part of Kubernetes was started: its flags, and the files on the
// machine that they name. It is the same for a static pod and for a systemd unit. Every function is pure.
package program

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
)

// Program is a command line. The zero value is a program that the machine does not have.
type Program struct {
	Args []string
	// Dir is where relative paths start. Empty is the root.
	Dir string

	inPod bool
	// volumes gives the machine's path for each of the container's mount points.
	volumes map[string]string
}

// FromPod reads the pod's first container.
func FromPod(pod *corev1.Pod) Program {
	if len(pod.Spec.Containers) == 0 {
		return Program{}
	}
	container := pod.Spec.Containers[0]
	p := Program{Args: slices.Concat(container.Command, container.Args), Dir: container.WorkingDir, inPod: true, volumes: map[string]string{}}
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if volume.Name == mount.Name && volume.HostPath != nil {
				p.volumes[path.Clean(mount.MountPath)] = path.Join(volume.HostPath.Path, mount.SubPath)
			}
		}
	}
	environment := map[string]string{}
	for _, variable := range container.Env {
		environment[variable.Name] = variable.Value
	}
	return p.WithEtcdEnvironment(environment)
}

// Exists is false of the zero Program.
func (p Program) Exists() bool { return len(p.Args) > 0 }

// InPod says that the program's paths are a container's.
func (p Program) InPod() bool { return p.inPod }

// Flag gives the last value, which is the one that counts.
func (p Program) Flag(name string) (value string) {
	for i, arg := range p.Args {
		key, inline, hasInline := strings.Cut(arg, "=")
		switch key = strings.ReplaceAll(key, "_", "-"); {
		case key != "--"+name && key != "-"+name:
		case hasInline:
			value = inline
		case i+1 < len(p.Args):
			value = p.Args[i+1]
		}
	}
	return value
}

// List gives the values of a flag that takes several, with commas.
func (p Program) List(name string) []string {
	return strings.FieldsFunc(p.Flag(name), func(r rune) bool { return r == ',' })
}

// Hosts gives the host of each URL in such a list.
func (p Program) Hosts(name string) []string { return HostsOf(p.List(name)) }

// HostsOf gives the host of each URL, without its port.
func HostsOf(urls []string) []string {
	var hosts []string
	for _, text := range urls {
		if parsed, err := url.Parse(text); err == nil && parsed.Hostname() != "" {
			hosts = append(hosts, parsed.Hostname())
		}
	}
	return hosts
}

// Absolute gives a path as the program sees it, from the root.
func (p Program) Absolute(name string) string {
	if name == "" {
		return ""
	} else if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(cmp.Or(p.Dir, "/"), name)
}

// OnMachine gives where one of the program's paths lies on the machine, or "" if it is only in its container.
func (p Program) OnMachine(name string) string {
	if name = p.Absolute(name); !p.inPod || name == "" {
		return name
	}
	var deepest, found string
	for point, source := range p.volumes {
		if rest, inside := mounts.Below(point, name); inside && len(point) > len(deepest) {
			deepest, found = point, path.Join(source, rest)
		}
	}
	return found
}

// File is OnMachine for a flag's value.
func (p Program) File(flag string) string { return p.OnMachine(p.Flag(flag)) }

// NamedPaths gives every path on the machine that a flag names. Not all of them are files.
func (p Program) NamedPaths() []string {
	var paths []string
	for _, arg := range p.Args[min(1, len(p.Args)):] {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if strings.Contains(arg, "://") {
			continue
		}
		// --tls-sni-cert-key takes CERTIFICATE,KEY:NAMES.
		for _, word := range append(strings.FieldsFunc(arg, func(r rune) bool { return r == ',' || r == ':' }), arg) {
			if onMachine := p.OnMachine(word); onMachine != "" && strings.ContainsAny(word, "/.") && !slices.Contains(paths, onMachine) {
				paths = append(paths, onMachine)
			}
		}
	}
	return paths
}

// LocalAddress is the HOST:PORT at which an API server answers on its own machine.
func (p Program) LocalAddress() string {
	host := p.Flag("bind-address")
	if address := net.ParseIP(host); address == nil || address.IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, p.SecurePort())
}

// SecurePort is an API server's.
func (p Program) SecurePort() string { return cmp.Or(p.Flag("secure-port"), "6443") }
