package route

import (
	"errors"
	"fmt"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

// failure is an SSH error in the user's terms.
type failure struct {
	message string
	cause   *sshclient.Error
}

func (f failure) Error() string { return f.message }
func (f failure) Unwrap() error { return f.cause }

// explain says what failed on the way along hops, and what to do about it.
func (r *Router) explain(subject string, hops sshclient.Route, err error) error {
	if _, interrupted := errors.AsType[cli.Interrupt](err); interrupted {
		return err
	}
	cause, isSSH := errors.AsType[*sshclient.Error](err)
	if !isSSH {
		return fmt.Errorf("%s: %w", subject, err)
	}
	message := fmt.Sprintf("%s: %v", subject, cause.Err)
	if final := hops[len(hops)-1]; cause.Hop.Host != final.Host || cause.Hop.Port != final.Port {
		message = fmt.Sprintf("%s: at %v", subject, cause)
	}
	return cli.Hint(failure{message, cause}, "%s", r.remedy(cause, hops))
}

func (r *Router) remedy(cause *sshclient.Error, hops sshclient.Route) string {
	switch cause.Failure {
	case sshclient.UnknownHostKey:
		return "check that fingerprint with the host's owner, then run again on a terminal or with --ssh-accept-new"
	case sshclient.ChangedHostKey:
		if cause.KnownHostsFile == "" {
			return "do not connect: ask the host's owner why it presents that key"
		}
		return "someone may be intercepting; only if the host was rebuilt: " +
			shellescape.QuoteCommand([]string{"ssh-keygen", "-f", cause.KnownHostsFile, "-R", cause.KnownHostsName})
	case sshclient.LoginRejected:
		return "load the right key with ssh-add, or give --ssh-user USER and --ssh-identity FILE"
	case sshclient.Unsupported:
		return "load the key with ssh-add, or install an OpenSSH that can log in there: " + r.sshCommand("-v", hops)
	case sshclient.ForwardingRefused:
		return "its sshd_config needs AllowTcpForwarding local, and a PermitOpen that covers that address"
	case sshclient.TargetUnreachable:
		return "check that the API server is up, and that this is the right bastion for it"
	case sshclient.TimedOut:
		flag := "--ssh-timeout"
		if errors.Is(cause, sshclient.ErrLoginUnfinished) {
			flag = "--ssh-login-timeout"
		}
		return "allow longer with " + flag + ", or see how far ssh gets: " + r.sshCommand("-v", hops)
	case sshclient.BadSettings:
		return "see the settings that apply: " + r.sshCommand("-G", hops)
	default:
		return "see how far ssh gets: " + r.sshCommand("-v", hops)
	}
}

// sshCommand writes the ssh command line that takes the same way.
func (r *Router) sshCommand(option string, hops sshclient.Route) string {
	words := []string{"ssh", option}
	if r.options.ConfigFile != "" {
		words = append(words, "-F", r.options.ConfigFile)
	}
	jumps, final := hops[:len(hops)-1], hops[len(hops)-1]
	if len(jumps) > 0 {
		words = append(words, "-J", jumps.String())
	}
	if final.Port != 0 {
		words = append(words, "-p", fmt.Sprint(final.Port))
	}
	if final.User != "" {
		words = append(words, "-l", final.User)
	}
	return shellescape.QuoteCommand(append(words, final.Host))
}
