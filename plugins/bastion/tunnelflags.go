package bastion

import (
	"errors"
	"fmt"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

// tunnelFlags say what the tunnel leads to, and how the command is led into it.
type tunnelFlags struct {
	forwards   []string
	allowHosts []string
	mode       mode
	flatten    bool
}

func (f *tunnelFlags) addTo(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.forwards, "forward", "L", nil, "A local port for the command; `SPEC` is [NAME=][LOCAL_PORT:]TARGET:PORT")
	flags.Var(&f.mode, "mode", "proxy (the default), or port for clients that ignore proxy-url")
	flags.StringArrayVar(&f.allowHosts, "allow-host", nil, "Let the proxy lead to this `HOST:PORT` too")
	flags.BoolVar(&f.flatten, "flatten", false, "Give one kubeconfig file, credentials included, in place of a list")
}

// options parses the flags here and not in pflag, whose errors carry no hint.
func (f *tunnelFlags) options() (tunnel.Options, error) {
	options := tunnel.Options{Mode: tunnel.Mode(f.mode), Flatten: f.flatten}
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
			return options, cli.Hint(cli.Usage(fmt.Errorf("--allow-host %q is not valid: %w", text, err)), "write HOST:PORT, as in sso.internal:443")
		}
		options.AllowHosts = append(options.AllowHosts, address)
	}
	return options, nil
}

// mode is the value of --mode, and empty where that is not given.
type mode tunnel.Mode

func (m *mode) String() string { return string(*m) }
func (m *mode) Type() string   { return "MODE" }

func (m *mode) Set(text string) error {
	if *m = mode(text); *m != mode(tunnel.ModeProxy) && *m != mode(tunnel.ModePort) {
		return errors.New("use proxy or port")
	}
	return nil
}

// savedMode belongs to the cluster, so it holds whichever bastion is used.
func savedMode(target *kubeconfig.Target) (tunnel.Mode, error) {
	saved, _ := kubeconfig.SavedBastion(target.Cluster) // the router reports one that it needs and cannot read
	var m mode
	if saved.Mode != "" && m.Set(saved.Mode) != nil {
		err := fmt.Errorf("the mode %q saved for cluster %q is neither proxy nor port", saved.Mode, target.Context.Cluster)
		return "", cli.Hint(err, "save it again: kubectl bastion set --mode proxy DEST")
	}
	return tunnel.Mode(m), nil
}

// explainOpen adds a hint to an error of tunnel.Open.
func explainOpen(err error) error {
	target, isTarget := errors.AsType[*tunnel.TargetError](err)
	hop, isSSH := errors.AsType[*sshclient.Error](err)
	switch {
	case errors.Is(err, tunnel.ErrRotatingLogin):
		return cli.Hint(err, "leave out --flatten, or move the user to an exec credential plugin")
	case !isTarget:
		return err
	case errors.Is(err, tunnel.ErrLocalPort):
		return cli.Hint(err, "choose another port, or write NAME=TARGET:PORT and read a free one from $NAME_PORT")
	case errors.Is(err, tunnel.ErrDuplicateName):
		return cli.Hint(err, "give each forward a NAME of its own")
	case target.Namespace != "":
		return cli.Hint(err, "see what is there: kubectl bastion -- get pods,svc -n %s --show-labels", shellescape.Quote(target.Namespace))
	case !isSSH || hop.Failure == sshclient.TargetUnreachable:
		return cli.Hint(err, "check that something listens there; for a pod, write pod/NAME or svc/NAME")
	}
	return err
}
