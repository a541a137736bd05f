//go:build unix

// Package home makes a user of the loopback tier: a HOME of their own, with kubectl and ssh on PATH.
package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// LinkTools fills dir with what a user has installed from the folder bin. Do it before tests run
// in parallel: a script cannot be run while a forking process still has it open for writing.
func LinkTools(bin, dir string) error {
	// ssh finds ~ in the password file, so it would read the real user's configuration.
	wrapper := fmt.Sprintf("#!/bin/sh\nexec '%s/ssh' -F \"$HOME/.ssh/config\" \"$@\"\n", bin)
	err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/ssh", []byte(wrapper), 0o700)) //nolint:gosec // a program
	for _, name := range []string{"kubectl", "ssh-agent", "ssh-add", "ssh-keygen"} {
		err = errors.Join(err, os.Symlink(filepath.Join(bin, name), filepath.Join(dir, name)))
	}
	return err
}

// New makes a home in dir, with a kubeconfig, a key, and the ssh_config alias "bastion".
// path is put before the system's folders.
func New(dir, path, kubeconfig string, key sshd.Key, bastion *sshd.Server) (shell.Shell, error) {
	sshConfig := fmt.Sprintf(`Host bastion
  HostName 127.0.0.1
  Port %s
Host *
  User %s
  IdentityFile "%s/.ssh/id_ed25519"
  UserKnownHostsFile "%[3]s/.ssh/known_hosts"
  GlobalKnownHostsFile none
`, bastion.Port, bastion.User, dir)
	err := errors.Join(
		os.MkdirAll(dir+"/.ssh", 0o700),
		os.MkdirAll(dir+"/.kube", 0o700),
		os.WriteFile(dir+"/.kube/config", []byte(kubeconfig), 0o600),
		os.WriteFile(dir+"/.ssh/config", []byte(sshConfig), 0o600),
		os.WriteFile(dir+"/.ssh/id_ed25519", key.Private, 0o600),
		os.WriteFile(dir+"/.ssh/known_hosts", []byte(bastion.KnownHostsLine()), 0o600),
	)
	return shell.Shell{Dir: dir, Env: []string{"HOME=" + dir, "PATH=" + path + ":/usr/bin:/bin", programs.RaceSettings}}, err
}
