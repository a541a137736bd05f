package bastion

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
)

func TestDashGoesBeforeKubectlsFirstWord(t *testing.T) {
	t.Setenv("PATH", "")
	p := &plugin{kube: kubeflags.New()}
	root := p.rootCommand()
	root.AddCommand(p.runCommand(), p.setCommand(), p.checkCommand())
	cli.SetUpRoot(root)
	for line, want := range map[string]string{
		"get nodes -L zone":                     "-- get nodes -L zone",
		"--via run -Jx --flatten -n=a top pods": "--via run -Jx --flatten -n=a -- top pods",
		"--context get logs a":                  "--context get -- logs a",
		"exec a -J gate -- sh --via x":          "-J gate -- exec a -- sh --via x",
		"get pods --ssh-accept-new --via":       "--ssh-accept-new -- get pods --via",
		"config view --flatten":                 "-- config view --flatten",
		"my-alias --via gate":                   "-- my-alias --via gate",

		"": "", "-- get": "", "run x": "", "set image": "", "help": "", "--via": "", "-o wide get": "",
		"helm list": "", "chek": "",
	} {
		if want == "" {
			want = line
		}
		if got := strings.Join(withDash(root, strings.Fields(line)), " "); got != want {
			t.Errorf("%q became %q", line, got)
		}
	}
}

func TestOnlyAKubectlThatWaitsForTheServerStartsEarly(t *testing.T) {
	for line, want := range map[string]bool{
		"get nodes": true, "get pods -A -owide --watch -l a=b": true, "logs -f web --tail=5": true,
		"describe --context=a node": true,

		"get -f -": false, "get -Af-": false, "get -k .": false, "get pods -o go-template-file=/dev/stdin": false,
		"get pods -v6": false, "get -h": false, "get pods --request-timeout=1s": false, "get pods --user plugin": false,
		"apply -f x": false, "delete pod a": false, "-n a get pods": false,
	} {
		if onlyReads(strings.Fields(line)) != want {
			t.Errorf("%q: want %t", line, want)
		}
	}
}
