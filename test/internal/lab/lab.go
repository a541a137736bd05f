//go:build unix

// Package lab drives test/lab/lab from Go.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// Server is the lab's API server, as kubeconfigs name it.
const Server = "https://api.lab.internal:6443"

// Lab is the running lab. A machine has room for one.
type Lab struct {
	// Workstation reaches the bastion and nothing else. Home is its home folder, with bin on its PATH.
	Workstation shell.Shell
	Home        string
	turn        *flock.Flock
}

// Script is the path of the lab's command.
func Script() string { return filepath.Join(programs.Root(), "test", "lab", "lab") }

// Check says why the lab cannot run on this machine.
func Check(ctx context.Context) error {
	if result := (shell.Shell{}).Run(ctx, Script(), "check"); result.Code != 0 {
		return errors.New(strings.TrimSpace(result.Output))
	}
	return nil
}

// lockFile keeps two runs from using the one lab at once.
const lockFile = "/run/belay-lab.lock"

// Build makes the hosts' base system, as Up otherwise does. It leaves one that is in use for Up to deal with.
func Build(ctx context.Context) error {
	turn := flock.New(lockFile)
	if _, err := turn.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer turn.Close()
	result := shell.Shell{}.Run(ctx, Script(), "build")
	if strings.Contains(result.Output, "is in use") {
		return nil
	}
	return result.Err()
}

// Up starts the bastion, cp1 and the named hosts. It first waits for any other run's lab to go.
func Up(ctx context.Context, hosts ...string) (*Lab, error) {
	if err := Check(ctx); err != nil {
		return nil, fmt.Errorf("the lab cannot run here: %w", err)
	}
	l := &Lab{turn: flock.New(lockFile)}
	if _, err := l.turn.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, err
	}
	if result := l.Do(ctx, append([]string{"up"}, hosts...)...); result.Code != 0 {
		// One that a person started by hand is theirs to stop.
		if strings.Contains(result.Output, "already up") {
			return nil, errors.Join(result.Err(), l.turn.Close())
		}
		return nil, errors.Join(result.Err(), l.Down(ctx))
	}
	l.Workstation = shell.Shell{Prefix: []string{Script(), "ws"}}.With(programs.RaceSettings)
	result := l.Workstation.Run(ctx, "printenv", "HOME")
	if l.Home = strings.TrimSpace(result.Stdout); result.Code != 0 {
		return nil, errors.Join(result.Err(), l.Down(ctx))
	}
	return l, nil
}

// Do runs one of the lab's commands, such as join.
func (l *Lab) Do(ctx context.Context, args ...string) shell.Result {
	return shell.Shell{}.Run(ctx, append([]string{Script()}, args...)...)
}

// DoWith is Do with a setting, such as LAB_VIA=cp2.
func (l *Lab) DoWith(ctx context.Context, setting string, args ...string) shell.Result {
	return shell.Shell{}.With(setting).Run(ctx, append([]string{Script()}, args...)...)
}

// On is root on a host, not over the network: for arranging and checking.
func (l *Lab) On(host string) shell.Shell { return shell.Shell{Prefix: []string{Script(), "on", host}} }

// Kubectl runs the administrator's kubectl on cp1.
func (l *Lab) Kubectl(ctx context.Context, args ...string) shell.Result {
	return l.On("cp1").Run(ctx, append([]string{"kubectl"}, args...)...)
}

// Apply applies manifests.
func (l *Lab) Apply(ctx context.Context, manifests string) shell.Result {
	return l.On("cp1").Feeding(manifests).Run(ctx, "kubectl", "apply", "-f", "-")
}

// WriteFile writes a file in the workstation's home.
func (l *Lab) WriteFile(name, content string) error {
	return os.WriteFile(filepath.Join(l.Home, name), []byte(content), 0o600)
}

// Down removes the lab, even if the context has ended.
func (l *Lab) Down(ctx context.Context) error {
	return errors.Join(l.Do(context.WithoutCancel(ctx), "down").Err(), l.turn.Close())
}
