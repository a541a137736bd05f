package tunnel

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

func targetWith(t *testing.T, cluster string) *kubeconfig.Target {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("KUBECACHEDIR", t.TempDir())
	config, err := kubeconfig.Read("config", strings.NewReader(
		"{current-context: a, contexts: [{name: a, context: {cluster: a}}], "+
			"clusters: [{name: a, cluster: {"+cluster+"}}]}"))
	if err != nil {
		t.Fatal(err)
	}
	target, err := config.Select(clientcmd.ConfigOverrides{})
	if err != nil {
		t.Fatal(err)
	}
	return target
}

// dialSilence connects to a server that never says a word.
func dialSilence(context.Context, string, string) (net.Conn, error) {
	near, _ := net.Pipe()
	return near, nil
}

func TestOpenRefusesOptionsThatCannotWork(t *testing.T) {
	target := targetWith(t, `server: "https://api.invalid"`)
	toHost, _ := ParseForward("db.invalid:5432")
	for _, test := range []struct {
		options Options
		want    string
	}{
		{Options{}, "needs a target"},
		{Options{Target: target, Dial: dialSilence, Mode: "socks"}, "neither proxy nor port"},
		{Options{Target: target, Dial: dialSilence, AllowHosts: []string{"db.invalid:5432"}}, "DialHost"},
		{Options{Target: target, Forwards: []Forward{toHost}}, "DialHost"},
		{Options{Target: targetWith(t, ""), Dial: dialSilence}, "has no server"},
	} {
		if _, err := Open(t.Context(), test.options); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("want %q, got %v", test.want, err)
		}
	}
}

func TestPortModeDoesNotSendItsLocalPortToTheClustersProxy(t *testing.T) {
	target := targetWith(t, `server: "https://api.invalid", proxy-url: "http://proxy.invalid"`)
	scope, err := Open(t.Context(), Options{Target: target, Dial: dialSilence, Mode: ModePort})
	if err != nil {
		t.Fatal(err)
	}
	defer scope.Close()
	overlay := string(scope.summary.Overlay)
	if strings.Contains(overlay, "proxy-url") || !strings.Contains(overlay, "https://"+loopback) {
		t.Error(overlay)
	}
}

func TestCheckOfASilentServerEnds(t *testing.T) {
	check, err := NewAPICheck(targetWith(t, `server: "https://api.invalid"`), dialSilence, time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	_, loginErr := check.LogIn(t.Context())
	for _, err := range []error{check.Verify(t.Context()), loginErr} {
		if err == nil || err.Error() != "no answer within 1ms" {
			t.Errorf("got %v", err)
		}
	}
}
