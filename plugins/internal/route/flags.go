// Package route decides how a plugin reaches a cluster and its machines, and makes the connections.
package route

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/enclosing"
)

// None is the DEST that means "no bastion".
const None = "none"

// Flags are the bastion and SSH flags of all three plugins.
type Flags struct {
	Timeout cli.Timeout
	// DefaultTimeout is for a hop that neither --ssh-timeout nor ConnectTimeout gives one.
	DefaultTimeout cli.Timeout

	via          via
	configFile   cli.Path
	knownHosts   cli.Path
	identity     cli.Path
	user         string
	acceptNew    bool
	loginTimeout cli.Timeout

	unattended, serving bool
}

// AddTo adds the flags to a command's. finalHop says what --ssh-user and --ssh-identity log in to.
func (f *Flags) AddTo(to *pflag.FlagSet, finalHop string) {
	flags := new(pflag.FlagSet)
	flags.VarP(&f.via, "via", "J",
		"The bastion `DEST`: [USER@]HOST[:PORT] or an ssh_config alias, several with commas, or none")
	flags.StringVar(&f.user, "ssh-user", "", "The `USER` on "+finalHop)
	flags.Var(&f.identity, "ssh-identity", "The only key `FILE` to offer "+finalHop)
	flags.Var(&f.configFile, "ssh-config", "An ssh_config `FILE` in place of yours")
	flags.Var(&f.knownHosts, "ssh-known-hosts", "A known_hosts `FILE` in place of yours")
	flags.BoolVar(&f.acceptNew, "ssh-accept-new", false, "Trust and record a new host's key; a changed key still fails")
	flags.Var(&f.Timeout, "ssh-timeout", "The time that each hop gets to answer, such as 30s")
	flags.Var(&f.loginTimeout, "ssh-login-timeout", "The time that a login may wait for you; 5m by default")
	cli.Group(flags, "SSH flags")
	to.AddFlagSet(flags)
}

// Unattended makes a router that nobody asked for, as in completion: it never prompts, and logs in
// only to hosts that are known already, so it records no key.
func (f *Flags) Unattended() { f.unattended = true }

// Serving makes a router for `serve`. Its links may prompt when they log in again, since no command has the
// terminal. It never uses an enclosing command's tunnel, which it may outlive.
func (f *Flags) Serving() { f.serving = true }

// sshConfig is the file that stands in for the user's ssh_config, if any.
func (f *Flags) sshConfig() string {
	if outer := enclosing.Scope(); outer != nil && f.configFile == "" {
		return outer.Route.ConfigFile
	}
	return string(f.configFile)
}

// via is the value of --via. It is parsed by NewRouter, whose error can carry a hint.
type via struct {
	text  string
	given bool
}

func (v *via) String() string { return v.text }
func (v *via) Type() string   { return "DEST" }

func (v *via) Set(text string) error {
	v.text, v.given = text, true
	return nil
}

// Parse reads a DEST, which origin names in an error. None gives an empty route.
func Parse(text, origin string) (sshclient.Route, error) {
	if text == None {
		return nil, nil
	}
	return parse(text, fmt.Sprintf("the bastion %q (%s)", text, origin))
}

// ParseMachine reads the DEST of a machine, which was given on the command line.
func ParseMachine(text string) (sshclient.Route, error) {
	hops, err := parse(text, fmt.Sprintf("the machine %q", text))
	if err != nil {
		return nil, cli.Usage(err)
	}
	return hops, nil
}

func parse(text, subject string) (sshclient.Route, error) {
	hops, err := sshclient.ParseRoute(text)
	if err != nil {
		err = fmt.Errorf("%s is not valid: %w", subject, err)
		return nil, cli.Hint(err, "write it as [USER@]HOST[:PORT], or as an alias from your ssh_config")
	}
	return hops, nil
}
