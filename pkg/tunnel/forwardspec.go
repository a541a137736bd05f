package tunnel

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel/internal/pods"
)

var forwardPattern = regexp.MustCompile(`^(?:([A-Za-z_]\w*)=)?(?:(\d+):)?(.+):([^:\]]*)$`)

var kinds = map[string]pods.Kind{
	"pod": pods.Pod, "pods": pods.Pod, "po": pods.Pod,
	"svc": pods.Service, "service": pods.Service, "services": pods.Service,
	"deploy": pods.Deployment, "deployment": pods.Deployment, "deployments": pods.Deployment,
	"sts": pods.StatefulSet, "statefulset": pods.StatefulSet, "statefulsets": pods.StatefulSet,
	"selector": pods.Selector,
}

// Forward is a local port that leads to a pod, or to a host behind the bastion.
type Forward struct {
	name      string
	localPort uint16
	// address is a host's HOST:PORT, and empty for a pod.
	address string
	pod     pods.Target
}

// ParseForward reads [NAME=][LOCAL_PORT:]TARGET:PORT. TARGET is a host, or
// [NAMESPACE/]{pod,svc,deploy,sts}/NAME, or [NAMESPACE/]selector/LABELS.
func ParseForward(text string) (Forward, error) {
	parts := forwardPattern.FindStringSubmatch(text)
	if parts == nil {
		return Forward{}, errors.New("it needs a TARGET and a PORT")
	}
	f := Forward{name: parts[1]}
	local, target, port := parts[2], parts[3], parts[4]
	if local != "" {
		number, err := strconv.ParseUint(local, 10, 16)
		if err != nil {
			return Forward{}, errors.New("the local port is above 65535")
		}
		f.localPort = uint16(number)
	}
	var err error
	if strings.Contains(target, "/") {
		f.pod, err = parsePodTarget(target, port)
	} else {
		f.address, err = ParseAddress(target + ":" + port)
	}
	if err != nil {
		return Forward{}, err
	}
	return f, nil
}

// ParseAddress checks the HOST:PORT of a host behind the bastion, and gives its usual spelling.
func ParseAddress(text string) (string, error) {
	if strings.ContainsAny(text, "@,/") {
		return "", errors.New("it is not one HOST:PORT")
	}
	route, err := sshclient.ParseRoute(text)
	switch {
	case err != nil:
		return "", err
	case route[0].Port == 0:
		return "", errors.New("it has no port")
	case strings.Trim(route[0].Host, "0123456789") == "":
		return "", errors.New("a number stands where the host should")
	}
	return net.JoinHostPort(route[0].Host, strconv.Itoa(int(route[0].Port))), nil
}

func parsePodTarget(text, port string) (pods.Target, error) {
	var target pods.Target
	// A label's key may hold a slash too, so the place of the kind decides.
	steps := strings.SplitN(text, "/", 3)
	if len(steps) == 3 && (kinds[steps[1]] != "" || kinds[steps[0]] == "") {
		target.Namespace, text, _ = strings.Cut(text, "/")
		if len(validation.IsDNS1123Label(target.Namespace)) > 0 {
			return target, fmt.Errorf("%q cannot be a namespace", target.Namespace)
		}
	}
	kind, name, _ := strings.Cut(text, "/")
	target.Kind, target.Name = kinds[kind], name
	switch target.Kind {
	case "":
		return target, fmt.Errorf("%q is not pod, svc, deploy, sts or selector", kind)
	case pods.Selector:
		if selector, err := labels.Parse(name); err != nil || selector.Empty() {
			return target, fmt.Errorf("%q is not a label selector such as app=web", name)
		}
	default:
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return target, fmt.Errorf("%q cannot be the name of a %s", name, kind)
		}
	}
	number, err := strconv.ParseUint(port, 10, 16)
	switch {
	case err == nil && number > 0:
		target.Port = intstr.FromInt32(int32(number))
	case strings.Trim(port, "0123456789") != "" && len(validation.IsDNS1123Label(port)) == 0:
		target.Port = intstr.FromString(port)
	default:
		return target, errors.New("the port is neither a number from 1 to 65535 nor a port's name")
	}
	return target, nil
}

// ToHost tells a host behind the bastion from a pod.
func (f Forward) ToHost() bool { return f.address != "" }

// Anonymous says that the forward has neither a NAME nor a LOCAL_PORT, by which a command could find it.
func (f Forward) Anonymous() bool { return f.name == "" && f.localPort == 0 }

// String gives the forward as ParseForward reads it.
func (f Forward) String() string {
	var text string
	if f.name != "" {
		text = f.name + "="
	}
	if f.localPort != 0 {
		text += fmt.Sprint(f.localPort, ":")
	}
	if f.ToHost() {
		return text + f.address
	}
	if f.pod.Namespace != "" {
		text += f.pod.Namespace + "/"
	}
	return fmt.Sprintf("%s%s/%s:%s", text, f.pod.Kind, f.pod.Name, f.pod.Port.String())
}
