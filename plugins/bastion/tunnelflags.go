package bastion

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

// tunnelFlags say what the tunnel leads to, and how the command is led into it.
type tunnelFlags struct {
	forwards   []string
	allowHosts []string
	mode       tunnel.Mode
	flatten    bool

	logins                  []string
	loginAll, singleContext bool
}

func (f *tunnelFlags) addTo(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.forwards, "forward", "L", nil,
		"Open a local port; `SPEC` is [NAME=][LOCAL_PORT:]TARGET:PORT; repeatable")
	flags.Var(modeChoice(&f.mode), "mode", "The `MODE`: proxy (the default), or port for clients that ignore proxy-url")
	flags.StringArrayVar(&f.logins, "login", nil,
		"Log in to the bastion of this other `CONTEXT` first, so that it can prompt; repeatable")
	flags.BoolVar(&f.loginAll, "login-all", false, "Log in to every saved bastion first")
	flags.BoolVar(&f.singleContext, "single-context", false, "Tunnel the selected context, and no other")
}

// addCommandFlagsTo adds those that only a command's environment can carry.
func (f *tunnelFlags) addCommandFlagsTo(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.allowHosts, "allow-host", nil, "Let the proxy lead to this `HOST:PORT` too; repeatable")
	flags.BoolVar(&f.flatten, "flatten", false,
		"Put one file in $KUBECONFIG, credentials included, for tools that take no list")
}

// options parses the flags here and not in pflag, whose errors carry no hint.
func (f *tunnelFlags) options() (tunnel.Options, error) {
	options := tunnel.Options{Mode: f.mode, Flatten: f.flatten}
	if f.singleContext && (f.loginAll || len(f.logins) > 0) {
		err := errors.New("--single-context leaves no other bastion to log in to")
		return options, cli.Hint(cli.Usage(err), "leave out --single-context, or --login and --login-all")
	}
	for _, text := range f.forwards {
		forward, err := tunnel.ParseForward(text)
		if err != nil {
			return options, cli.Hint(cli.Usage(fmt.Errorf("the forward %q is not valid: %w", text, err)),
				"write [NAME=][LOCAL_PORT:]TARGET:PORT, as in DB=shop/svc/db:5432 or 8080:intranet:80")
		}
		options.Forwards = append(options.Forwards, forward)
	}
	for _, text := range f.allowHosts {
		address, err := tunnel.ParseAddress(text)
		if err != nil {
			err = fmt.Errorf("--allow-host %q is not valid: %w", text, err)
			return options, cli.Hint(cli.Usage(err), "write HOST:PORT, as in sso.internal:443")
		}
		options.AllowHosts = append(options.AllowHosts, address)
	}
	return options, nil
}

// modeChoice leaves the mode empty where none is given.
func modeChoice(mode *tunnel.Mode) pflag.Value {
	return cli.Choice(mode, tunnel.ModeProxy, tunnel.ModePort)
}

// modeOf gives the flag's mode, else the one saved for the cluster, else none.
func modeOf(target *kubeconfig.Target, given tunnel.Mode) (tunnel.Mode, error) {
	if given != "" {
		return given, nil
	}
	return savedMode(target)
}

// savedMode belongs to the cluster, so it holds whichever bastion is used.
func savedMode(target *kubeconfig.Target) (tunnel.Mode, error) {
	saved, _ := kubeconfig.SavedBastion(target.Cluster) // the router reports one that it needs and cannot read
	var mode tunnel.Mode
	if saved.Mode != "" && modeChoice(&mode).Set(saved.Mode) != nil {
		err := fmt.Errorf("the mode %q saved for cluster %q is neither proxy nor port",
			saved.Mode, target.Context.Cluster)
		return "", cli.Hint(err, "save it again: kubectl bastion set --mode proxy DEST")
	}
	return mode, nil
}
