package teardown

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/internal/rootshell"
	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// way makes a command reach the cluster as this run does, so that a hint works when it is pasted.
// The zero value adds nothing.
type way struct {
	// cluster are kubectl's flags, and ssh those that hold for every hop.
	cluster, ssh []kubeflags.Given
	// login are the user and the key. They are the bastion's where the run reaches no machine.
	login          []kubeflags.Given
	loginIsBastion bool
	hasBastion     bool
	// kuberc is for the commands of teardown and the audit.
	kuberc []kubeflags.Given
}

func (p *plugin) wayOf(command *cobra.Command, a *access) way {
	given := func(names ...string) (flags []kubeflags.Given) {
		for _, name := range names {
			if flag := command.Flags().Lookup(name); flag.Changed {
				flags = append(flags, kubeflags.Given{Name: name, Value: flag.Value.String()})
			}
		}
		return flags
	}
	isSecret := func(flag kubeflags.Given) bool { return flag.Name == "token" || flag.Name == "password" }
	return way{
		cluster: slices.DeleteFunc(p.kube.Given(), isSecret),
		ssh:     given("via", "ssh-config", "ssh-known-hosts"),
		login:   given("ssh-user", "ssh-identity"), loginIsBastion: a.final == route.FinalIsBastion,
		hasBastion: len(a.route.Via) > 0,
		kuberc:     given("kuberc"),
	}
}

// spell leaves out a flag that the text has already.
func spell(text string, groups ...[]kubeflags.Given) string {
	var words strings.Builder
	for _, flag := range slices.Concat(groups...) {
		if !strings.Contains(text, "--"+flag.Name+" ") {
			words.WriteString(" --" + flag.Name + " " + shellescape.Quote(flag.Value))
		}
	}
	return words.String()
}

// loginFor gives the user and the key only to a command in which they mean the same host.
func (w way) loginFor(bastion bool) []kubeflags.Given {
	if w.loginIsBastion != bastion {
		return nil
	}
	return w.login
}

// kubectl gives the command line for its arguments.
func (w way) kubectl(args ...string) string {
	return w.kubectlPrefix() + shellescape.QuoteCommand(args)
}

func (w way) kubectlPrefix() string {
	if !w.hasBastion {
		return "kubectl" + spell("", w.cluster) + " "
	}
	return "kubectl bastion" + spell("", w.cluster, w.ssh, w.loginFor(true)) + " -- "
}

// hintedCommand finds the commands that hints have. A node's name needs no quotes.
var hintedCommand = regexp.MustCompile(`kubectl (get |delete |kubeconfig-audit|teardown drain [\w.-]*\w|` +
	`teardown node [\w.-]*\w( --skip-host)?|teardown cluster( --dry-run)?)`)

// complete adds the flags to each command in a hint.
func (w way) complete(hint string) string {
	return hintedCommand.ReplaceAllStringFunc(hint, func(command string) string {
		if command == "kubectl get " || command == "kubectl delete " {
			return w.kubectlPrefix() + strings.TrimPrefix(command, "kubectl ")
		}
		reachesNoMachine := strings.HasSuffix(command, "--skip-host") || strings.HasSuffix(command, "audit") ||
			strings.HasPrefix(command, "kubectl teardown drain")
		return command + spell(hint, w.cluster, w.ssh, w.loginFor(reachesNoMachine), w.kuberc)
	})
}

// removeMember gives the command for an etcd member that has outlived its Node.
func (w way) removeMember(name string) string {
	return w.complete("kubectl teardown node " + shellescape.Quote(name))
}

func (w way) completePlan(plan *teardown.Plan) {
	for _, blockers := range [][]teardown.Blocker{plan.Blockers, plan.Allowed} {
		for i := range blockers {
			blockers[i].Hint = w.complete(blockers[i].Hint)
		}
	}
}

// completeError is for an error that carryOut has not made.
func (w way) completeError(err error) error {
	if hint := cli.HintOf(err); hint != "" {
		return cli.Hint(err, "%s", w.complete(hint))
	}
	return err
}

// resumeHint goes by the cause, and only then by the step.
func resumeHint(err error, j job) string {
	const resume = "run the same command again to finish"
	if hinted, ok := errors.AsType[*teardown.HintError](err); ok {
		return j.way.complete(hinted.Hint) + "; then " + resume
	}
	stopped, isStopped := errors.AsType[*teardown.StoppedError](err)
	_, interrupted := errors.AsType[cli.Interrupt](err)
	timedOut, hangs := errors.Is(err, teardown.ErrTimedOut), errors.Is(err, rootshell.ErrTooSlow)
	switch {
	case !isStopped || interrupted:
	case errors.Is(err, rootshell.ErrConnectionLost):
		return "once SSH reaches the machine again, " + resume
	case j.scope == scopeBackup:
		return "the cluster is as it was; mend that, then run the same command again"
	case stopped.Step == teardown.StepBackup:
		return "nothing is deleted without its backup; mend that, then " + resume
	case hangs && stopped.Step == teardown.StepContainers:
		return "containerd does not answer: restart it, or reboot the machine; then " + resume
	case hangs:
		return "see what hangs on the machine, or reboot it; then " + resume
	case timedOut && stopped.Step == teardown.StepContainers && j.scope != scopeHost:
		return resume + ", with a longer --timeout or a shorter --grace-period if a pod is slow"
	case timedOut:
		return resume + ", with a longer --timeout if it only needs time"
	}
	return resume
}
