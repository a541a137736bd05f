// Package openssh has the user's own ssh log in to a hop, as a ControlMaster: one that persists, as
// ssh_config asks, or a private one, for a login that x/crypto cannot do.
package openssh

import (
	"context"
	"math"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/child"
	"github.com/kubectl-belay/belay/pkg/sshclient/internal/config"
)

// pollInterval is how often to look for the master's socket, which is ssh's only sign of success.
const pollInterval = 5 * time.Millisecond

// Prompts says what ssh may ask.
type Prompts int

// The choices.
const (
	AnyPrompt Prompts = iota
	// PushOnly tries keyboard-interactive once, for a host that asks nothing and waits for a phone.
	PushOnly
	NoPrompt
)

// Login is what the caller adds to ssh_config.
type Login struct {
	Query    config.Query
	Settings *config.Settings
	Process  child.Options

	// ConnectTimeout, unless it is zero, replaces ssh_config's.
	ConnectTimeout time.Duration
	Prompts        Prompts
	// AcceptNew trusts and records an unknown key. KnownOnly refuses one, and wins.
	AcceptNew, KnownOnly bool
	// KnownHostsFile replaces UserKnownHostsFile, and IdentityFile comes before ssh_config's own.
	KnownHostsFile, IdentityFile string
}

// Available says whether an ssh is installed that can be a master. Windows' cannot.
func Available() bool {
	_, err := exec.LookPath("ssh")
	return err == nil && runtime.GOOS != "windows"
}

// command puts the given options first: ssh keeps the first value of each.
func (l Login) command(options ...string) *exec.Cmd {
	args := []string{"-N"}
	for _, option := range slices.Concat(options, l.options()) {
		args = append(args, "-o", option)
	}
	return exec.Command("ssh", append(args, l.Query.Destination()...)...) //nolint:noctx // child ends it
}

func (l Login) options() []string {
	// The log level is that at which ssh shows a host's messages.
	options := []string{"ClearAllForwardings=yes", "PermitLocalCommand=no", "LogLevel=INFO"}
	if l.Settings.Enabled("forkafterauthentication") {
		options = append(options, "ForkAfterAuthentication=no")
	}
	if l.ConnectTimeout > 0 {
		options = append(options, "ConnectTimeout="+seconds(l.ConnectTimeout))
	}
	switch l.Prompts {
	case PushOnly:
		options = append(options, "PasswordAuthentication=no", "NumberOfPasswordPrompts=1")
	case NoPrompt:
		options = append(options, "BatchMode=yes")
	case AnyPrompt:
	}
	switch {
	case l.KnownOnly:
		options = append(options, "StrictHostKeyChecking=yes")
	case l.AcceptNew || l.Settings.Disabled("stricthostkeychecking"): // "no" would let a changed key pass
		options = append(options, "StrictHostKeyChecking=accept-new")
	}
	if l.KnownHostsFile != "" {
		options = append(options, "UserKnownHostsFile="+quotePath(l.KnownHostsFile), "VerifyHostKeyDNS=no")
	}
	if l.IdentityFile != "" {
		options = append(options, "IdentityFile="+quotePath(l.IdentityFile), "IdentitiesOnly=yes")
	}
	return options
}

func seconds(length time.Duration) string { return strconv.Itoa(int(math.Ceil(length.Seconds()))) }

// quotePath keeps ssh from splitting a path, or finding tokens in it.
func quotePath(path string) string {
	return `"` + strings.NewReplacer(`%`, `%%`, `\`, `\\`, `"`, `\"`).Replace(path) + `"`
}

// await returns once attach has succeeded, or ssh has failed, or the context has ended.
func await(ctx context.Context, process *child.Process, attach func() error) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if attach() == nil {
				process.Settle()
				return nil
			}
		case <-process.Exited():
			if attach() == nil { // a master that persists has gone into the background
				return nil
			}
			return classify(process.Said())
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
