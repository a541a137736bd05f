package teardown

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

// addRunFlags adds those of the commands that change something.
func (p *plugin) addRunFlags(command *cobra.Command, timeoutUsage string) {
	flags := command.Flags()
	flags.BoolVar(&p.dryRun, "dry-run", false, "Print the plan, and change nothing")
	flags.BoolVar(&p.verbose, "verbose", false, "List every item and step of the plan")
	flags.BoolVarP(&p.yes, "yes", "y", false, "Do not ask; needed without a terminal")
	flags.Var(&p.timeout, "timeout", timeoutUsage)
}

// addConfirmFlags adds those of the commands that can destroy a cluster's last copy.
func (p *plugin) addConfirmFlags(command *cobra.Command, confirmUsage, backupUsage string) {
	command.Flags().Var(&p.id, "confirm", confirmUsage)
	command.Flags().Var(&p.backup, "backup", backupUsage)
}

func addRebootFlag(flags *pflag.FlagSet, reboot *bool) {
	flags.BoolVar(reboot, "reboot", false, "Reboot each machine after its clean-up, and verify it then")
}

func (p *plugin) addAccessFlags(command *cobra.Command) {
	command.Flags().BoolVar(&p.trace, "trace", false, "Print each call that is made on a machine")
	p.output.AddTo(command.Flags())
	p.route.AddTo(command.Flags(), "the machine")
	p.kube.AddTo(command.Flags())
	p.kube.AddKubercTo(command.Flags())
}

// machineOptions are those of the commands that take several machines.
type machineOptions struct {
	sshHosts    []string
	gracePeriod int64
	parallel    int
	allow       allowFlag
}

func (o *machineOptions) addTo(flags *pflag.FlagSet, parallel int, sshHostUsage string) {
	flags.Int64Var(&o.gracePeriod, "grace-period", -1, "The `SECONDS` that a pod gets to stop; if negative, its own")
	flags.IntVar(&o.parallel, "parallel", parallel, "Tear down `N` workers at a time")
	flags.StringArrayVar(&o.sshHosts, "ssh-host", nil, sshHostUsage)
}

// check gives the grace period, which is nil for the pods' own.
func (o *machineOptions) check() (gracePeriod *int64, err error) {
	if o.parallel < 1 {
		err = errors.New("--parallel must be at least 1")
	}
	if o.gracePeriod >= 0 {
		gracePeriod = &o.gracePeriod
	}
	return gracePeriod, err
}

// confirmID is the value of --confirm.
type confirmID string

var eightDigits = regexp.MustCompile(`^[0-9a-f]{8}$`)

func (id *confirmID) String() string { return string(*id) }
func (id *confirmID) Type() string   { return "ID" }

func (id *confirmID) Set(text string) error {
	*id = confirmID(strings.ToLower(text))
	if !eightDigits.MatchString(string(*id)) {
		return errors.New("an ID is 8 hexadecimal digits, which --dry-run prints")
	}
	return nil
}

// machineAllows are the blockers that a machine can have without its pods, and that can be accepted.
func machineAllows() []teardown.Code {
	return []teardown.Code{teardown.DiskFull, teardown.UntestedDistribution}
}

// allowFlag is --allow.
type allowFlag struct {
	typed []string
	takes []teardown.Code
}

func (a *allowFlag) addTo(flags *pflag.FlagSet, takes ...teardown.Code) {
	a.takes = takes
	flags.StringSliceVar(&a.typed, "allow", nil, "Accept these `BLOCKERS`: "+strings.Join(codeNames(takes), ", "))
}

func (a *allowFlag) codes() ([]teardown.Code, error) {
	var codes []teardown.Code
	for _, name := range a.typed {
		if !slices.Contains(a.takes, teardown.Code(name)) {
			err := cli.Usage(fmt.Errorf("--allow cannot accept %q", name))
			const hint = "it takes %s; a blocker's own hint names the flag that accepts it, if any does"
			return nil, cli.Hint(err, hint, strings.Join(codeNames(a.takes), ", "))
		}
		codes = append(codes, teardown.Code(name))
	}
	return codes, nil
}

func codeNames(codes []teardown.Code) []string {
	names := make([]string, len(codes))
	for i, code := range codes {
		names[i] = string(code)
	}
	return names
}
