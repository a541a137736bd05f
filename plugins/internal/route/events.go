package route

import (
	"strings"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

// announce tells the user of what happens to a connection between their commands' own output.
func announce(to *console.Stream, event sshclient.Event) {
	switch event.Kind {
	case sshclient.LinkLost:
		to.Warning("the SSH link to %s is down (%s); the next connection will log in again", event.Hop, event.Err)
	case sshclient.LinkBack:
		to.Interject("The SSH link to %s is back.", event.Hop)
	case sshclient.KeyNotRecorded:
		to.Warning("the host key of %s is trusted only this time: %s", event.Hop, event.Err)
	case sshclient.LoginMessage:
		// The name keeps a host's words from passing for ours.
		for line := range strings.Lines(event.Text) {
			to.Interject("(%s) %s", event.Hop, strings.TrimRight(line, "\r\n"))
		}
	case sshclient.LoginWaiting:
		to.Interject("Still logging in to %s, which may be waiting for you on a phone, a key or a browser.", event.Hop)
	default:
	}
}
