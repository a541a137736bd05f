//go:build lab

// Package lab_test tests the built plugins against a real kubeadm cluster. The tests share one
// lab and run one at a time: each asks for its fixture, and removes what it made. Those that
// take the whole cluster apart are in the last files, so a test that needs only cp1 has it.
package lab_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	labs "github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

var lab *labs.Lab

func TestMain(m *testing.M) {
	if err := setUpAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func setUpAndRun(m *testing.M) (err error) {
	ctx := context.Background()
	// Most tests tear down node1, so that is the one with containerd 2, sudo-rs and uutils.
	if err := os.Setenv("LAB_MODERN", "node1"); err != nil {
		return err
	}
	if lab, err = labs.Up(ctx, "node1", "node2"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.Down(ctx)) }()
	if err := programs.BuildPlugins(ctx, lab.Home+"/bin"); err != nil {
		return err
	}
	m.Run()
	return nil
}

// workstation has the bastion in $KUBECTL_BASTION, so no test depends on a saved one.
func workstation() shell.Shell { return lab.Workstation.With("KUBECTL_BASTION=bastion") }

// kubectl runs on the workstation, as a user would.
func kubectl(t *testing.T, args ...string) shell.Result {
	return workstation().Run(t.Context(), append([]string{"kubectl"}, args...)...)
}

// admin runs kubectl on cp1, to arrange or check, and gives its output.
func admin(t *testing.T, args ...string) string {
	t.Helper()
	return expect.OK(t, lab.Kubectl(t.Context(), args...))
}

// on runs a script as root on a host, to arrange or check, and gives its output.
func on(t *testing.T, host, script string, args ...string) string {
	t.Helper()
	return expect.OK(t, lab.On(host).Script(t.Context(), script, args...))
}

// apply makes objects for the length of the test.
func apply(t *testing.T, manifests string) {
	t.Helper()
	t.Cleanup(func() {
		expect.OK(t, lab.On("cp1").Feeding(manifests).Run(context.WithoutCancel(t.Context()), "kubectl", "delete", "--ignore-not-found", "--wait=false", "-f", "-"))
	})
	expect.OK(t, lab.Apply(t.Context(), manifests))
}
