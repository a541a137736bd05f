//go:build unix

// Package story is what `make demo` shows and the tests check: all three plugins, installed by
// krew, on a private cluster.
package story

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/kubectl-belay/belay/test/internal/shell"
)

// line is a command, with what must come of it.
type line struct {
	command string
	exit    int
	says    string
	saysNot string
	// onLoopback is the command where there is no kubelet: sameOnLoopback, another, or "" to leave it out.
	onLoopback string
	pictured   bool
}

const sameOnLoopback = "same"

var lines = []line{
	// This request needs no discovery, whose failure kubectl would log five times.
	{command: "kubectl get --raw /readyz --request-timeout 2s", exit: 1, says: "api.lab.internal", saysNot: "Unhandled Error"},
	{command: "kubectl bastion -- get nodes", exit: 125, says: "no bastion is known", onLoopback: sameOnLoopback},
	{command: "kubectl bastion --via bastion -- get nodes", says: "node1", onLoopback: sameOnLoopback, pictured: true},
	{command: "kubectl bastion set bastion", says: "now has the bastion", onLoopback: sameOnLoopback, pictured: true},
	{command: "kubectl bastion -- exec debug -- sh -c 'exit 7'", exit: 7},
	{command: "kubectl kubeconfig-audit", says: "as kubernetes-admin", onLoopback: sameOnLoopback},
	{command: "kubectl kubeconfig-audit --via bastion old.kubeconfig", exit: 1, says: "ca-mismatch", onLoopback: sameOnLoopback, pictured: true},
	{command: "kubectl teardown node node1 --yes", exit: 3, says: "unmanaged-pod", onLoopback: "kubectl teardown node node1 --skip-host --yes", pictured: true},
	{command: "kubectl bastion -- get node node1", says: "node1", saysNot: "SchedulingDisabled", onLoopback: sameOnLoopback},
	{command: "kubectl teardown node node1 --force --yes", says: "✓ node1", onLoopback: "kubectl teardown node node1 --skip-host --force --yes", pictured: true},
	{command: "kubectl bastion -- get nodes", says: "node2", saysNot: "node1", onLoopback: sameOnLoopback},
	{command: "kubectl teardown verify node1", says: "nothing of Kubernetes left", pictured: true},
	{command: "lab join node1", says: "Ready"},
	{command: "kubectl bastion -- apply -f debug.yaml", says: "pod/debug created"},
	{command: "kubectl bastion -- wait --for condition=Ready --timeout 3m pod/debug", says: "condition met"},
	{command: "kubectl teardown drain node2 --yes", exit: 3, says: "--surge"},
	{command: "kubectl teardown drain node2 --surge --yes", says: "1 Ready on node1, after a surge"},
	{command: "kubectl bastion -- uncordon node2", says: "uncordoned"},
}

// Pictured gives the commands that the README's picture shows.
func Pictured() []string {
	var commands []string
	for _, l := range lines {
		if l.pictured {
			commands = append(commands, l.command)
		}
	}
	return commands
}

// Stage is where the story is told. Close it afterwards.
type Stage struct {
	// AfterLine, if set, is called with each command that has ended as it should.
	AfterLine func(command string)
	// Columns, if set, gives each command a terminal that wide, and so colour and live progress.
	Columns uint16

	workstation shell.Shell
	// lab runs the lab's own commands, and is nil on the loopback tier.
	lab   func(ctx context.Context, args ...string) shell.Result
	Close func()
}

// Tell runs the story, prints it, and stops at the first line that goes otherwise. It gives the
// lines that the stage has no part for.
func (s *Stage) Tell(ctx context.Context, out io.Writer) (leftOut []string, err error) {
	for _, l := range lines {
		if s.lab == nil && l.onLoopback == "" {
			leftOut = append(leftOut, l.command)
			continue
		}
		if s.lab == nil && l.onLoopback != sameOnLoopback {
			l.command = l.onLoopback
		}
		result := s.show(ctx, l.command, out)
		if ctx.Err() != nil {
			return leftOut, ctx.Err()
		}
		if result.Code != l.exit || !strings.Contains(result.Output, l.says) || l.saysNot != "" && strings.Contains(result.Output, l.saysNot) {
			return leftOut, fmt.Errorf("want exit %d, with %q and without %q, but %s", l.exit, l.says, l.saysNot, result)
		}
		if s.AfterLine != nil {
			s.AfterLine(l.command)
		}
	}
	return leftOut, nil
}
