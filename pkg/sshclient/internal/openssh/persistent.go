package openssh

import (
	"context"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/child"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/mux"
)

// Persists says whether ssh itself would leave a master running for this host.
func Persists(settings *config.Settings) bool {
	isOn := func(name config.Keyword) bool { return settings.Get(name) != "" && !settings.Disabled(name) }
	return settings.Optional("controlpath") != "" && isOn("controlmaster") && isOn("controlpersist")
}

// StartPersistent starts the master that ssh_config describes, and attaches to it. ssh makes its own way to
// the host, since the master outlives this process. Its error is a *Failure, unless the context ended.
func StartPersistent(ctx context.Context, login Login) (*mux.Master, error) {
	// Only in these modes does ssh replace the socket of a master that has died.
	mode := "auto"
	if asked := login.Settings.Get("controlmaster"); asked == "ask" || asked == "autoask" {
		mode = "autoask"
	}
	process, err := child.Start(login.command("ControlMaster="+mode), login.Process)
	if err != nil {
		return nil, &Failure{Said: err.Error()}
	}
	// A master answers only once it has forked. What is left here is a client, or lost a race to be the master.
	defer process.Stop()
	var master *mux.Master
	err = await(ctx, process, func() (err error) {
		master, err = mux.Attach(ctx, login.Settings.Get("controlpath"))
		return err
	})
	return master, err
}
