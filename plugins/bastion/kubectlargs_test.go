package bastion

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
)

func TestKubectlLineShowsWhereItWillConnect(t *testing.T) {
	for args, want := range map[string]string{

		"get pods --context=a --cluster b": "{get [{context a} {cluster b}]  [get pods --context=a --cluster b]}",

		"--kubeconfig f -n config get pods":       "{get [{kubeconfig f}]  [-n config get pods]}",
		"--user config -v 6 get --kubeconfig=f":   "{get [{kubeconfig f}]  [--user config -v 6 get]}",
		"exec p -- app --kubeconfig f --server x": "{exec []  [exec p -- app --kubeconfig f --server x]}",
		"get pods -As x":                          "{get [] --server [get pods -As x]}",
		"logs -fsx p":                             "{logs [] --server [logs -fsx p]}",
		"apply -fservice.yaml --server-side":      "{apply []  [apply -fservice.yaml --server-side]}",
		"get pods --proxy-url=x":                  "{get [] --proxy-url [get pods --proxy-url=x]}",
		"get secret kubeconfig":                   "{get []  [get secret kubeconfig]}",
	} {
		line, err := readKubectlLine(strings.Fields(args), kubeflags.New().TakesValue)
		if got := fmt.Sprint(line); err != nil || got != want {
			t.Errorf("%s: %v\n got %s\nwant %s", args, err, got, want)
		}
	}
}
