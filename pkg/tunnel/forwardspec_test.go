package tunnel

import (
	"net"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/kubectl-belay/belay/internal/seeded"
	"github.com/kubectl-belay/belay/pkg/tunnel/internal/pods"
)

var forwards = map[string]Forward{
	"db:5432":               {address: "db:5432"},
	"DB=15432:10.0.0.1:543": {name: "DB", localPort: 15432, address: "10.0.0.1:543"},
	"0:[fd00::1]:80":        {address: "[fd00::1]:80"},
	"service/web:http":      {pod: pods.Target{Kind: pods.Service, Name: "web", Port: intstr.FromString("http")}},
	"pod/pod/pod:1": {
		pod: pods.Target{Kind: pods.Pod, Namespace: "pod", Name: "pod", Port: intstr.FromInt32(1)}},
	"selector/a.io/b=c:80": {pod: pods.Target{Kind: pods.Selector, Name: "a.io/b=c", Port: intstr.FromInt32(80)}},
	"44134:kube-system/selector/app=helm,name=tiller:44134": {localPort: 44134,
		pod: pods.Target{Kind: pods.Selector, Namespace: "kube-system", Name: "app=helm,name=tiller",
			Port: intstr.FromInt32(44134)}},
}

func TestForwardIsRead(t *testing.T) {
	for text, want := range forwards {
		if got, err := ParseForward(text); err != nil || got != want {
			t.Errorf("%s was read as %#v: %v", text, got, err)
		}
	}
}

func TestBadForwardIsRefusedInWords(t *testing.T) {
	for text, want := range map[string]string{
		"":                  "needs a TARGET",
		"svc/web":           "needs a TARGET",
		"[::1]":             "needs a TARGET",
		"8080:80":           "a number stands where the host should",
		"70000:db:80":       "above 65535",
		"db:http":           "not a number",
		"db:0":              "not a number",
		"::1:80":            "brackets",
		"0.0.0.0:80:db:80":  "brackets",
		"my-db=db:80":       "may hold only",
		"ops@db:80":         "not one HOST:PORT",
		"pod/a:65536":       "neither a number",
		"pod/a:":            "neither a number",
		"pod/:80":           "cannot be the name",
		"shop/pod/../x:80":  "cannot be the name",
		"../pod/a:80":       "cannot be a namespace",
		"shop/job/a:80":     `"job" is not pod`,
		"selector/:80":      "not a label selector",
		"selector/a in (:1": "not a label selector",
	} {
		if _, err := ParseForward(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAnyForwardIsReadAsItIsWritten(t *testing.T) {
	// Names that are also kinds or numbers are where the reading could go wrong.
	label := rapid.StringMatching(`pod|svc|selector|80|[a-z][a-z0-9]{0,5}`)
	seeded.Check(t, func(t *rapid.T) {
		f := Forward{
			name:      rapid.StringMatching(`([A-Za-z_]\w{0,5})?`).Draw(t, "name"),
			localPort: rapid.Uint16().Draw(t, "local"),
		}
		port := rapid.Int32Range(1, 65535).Draw(t, "port")
		kinds := []pods.Kind{"", pods.Pod, pods.Service, pods.Deployment, pods.StatefulSet, pods.Selector}
		kind := rapid.SampledFrom(kinds).Draw(t, "kind")
		if kind == "" {
			host := rapid.StringMatching(`[a-z][a-z0-9.]{0,9}|10\.0\.0\.[1-9]|fd00::[1-9]`).Draw(t, "host")
			f.address = net.JoinHostPort(host, strconv.Itoa(int(port)))
		} else {
			ports := []intstr.IntOrString{intstr.FromInt32(port), intstr.FromString("http-2")}
			f.pod = pods.Target{
				Kind:      kind,
				Namespace: rapid.OneOf(rapid.Just(""), label).Draw(t, "namespace"),
				Name:      label.Draw(t, "object"),
				Port:      rapid.SampledFrom(ports).Draw(t, "which"),
			}
		}
		if kind == pods.Selector {
			f.pod.Name += rapid.StringMatching(`(!?=[a-z]{1,3}| in \(a,b\))?(,a\.io/b=c)?`).Draw(t, "labels")
		}
		if got, err := ParseForward(f.String()); err != nil || got != f {
			t.Fatalf("%s was read as %#v: %v", f, got, err)
		}
	})
}

func FuzzParseForward(f *testing.F) {
	for text := range forwards {
		f.Add(text)
	}
	variable, pathStep := regexp.MustCompile(`^\w*$`), regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseForward(text)
		if err != nil {
			return
		}
		if again, err := ParseForward(got.String()); err != nil || again != got {
			t.Fatalf("%q became %#v, and then %#v: %v", text, got, again, err)
		}
		if !variable.MatchString(got.name) || got.ToHost() == (got.pod.Kind != "") ||
			!pathStep.MatchString(got.pod.Namespace) ||
			got.pod.Kind != pods.Selector && !pathStep.MatchString(got.pod.Name) {
			t.Fatalf("%q gave %#v", text, got)
		}
	})
}
