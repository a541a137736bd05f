package sshclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"
)

// resolve asks ssh for the hop's settings. A parser of our own would differ from it on Match.
func resolve(ctx context.Context, configFile string, hop Hop, jumps Route) (*settings, error) {
	program, err := exec.LookPath("ssh")
	if err != nil {
		if configFile != "" {
			return nil, fmt.Errorf("%s cannot be read, because no ssh is installed", configFile)
		}
		return defaultSettings(hop), nil
	}
	args := []string{"-G", "-T"}
	if configFile != "" {
		args = append(args, "-F", configFile)
	}
	if len(jumps) > 0 {
		args = append(args, "-J", jumps.String()) // a ControlPath may depend on them
	}
	if hop.User != "" {
		args = append(args, "-l", hop.User)
	}
	if hop.Port != 0 {
		args = append(args, "-p", strconv.Itoa(int(hop.Port)))
	}
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, program, append(args, "--", hop.Host)...)
	command.Stderr = &complaints
	command.WaitDelay = time.Second // a `Match exec` child may hold the pipes
	output, err := command.Output()
	if err != nil {
		if first, _, _ := strings.Cut(strings.TrimSpace(complaints.String()), "\n"); first != "" {
			err = errors.New(strings.TrimSpace(first))
		}
		return nil, fmt.Errorf("ssh cannot read its configuration: %w", err)
	}
	home, err := homeOfSSH()
	if err != nil {
		return nil, err
	}
	return parseSettings(hop, home, string(output)), nil
}

// homeOfSSH is in the password file. $HOME stands in for an account that only the C library can look up.
func homeOfSSH() (string, error) {
	if account, err := user.Current(); err == nil {
		return account.HomeDir, nil
	}
	return os.UserHomeDir()
}

const systemDefaults = `port 22
stricthostkeychecking ask
globalknownhostsfile /etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2
`

const homeDefaults = `identityfile ~/.ssh/id_rsa
identityfile ~/.ssh/id_ecdsa
identityfile ~/.ssh/id_ed25519
userknownhostsfile ~/.ssh/known_hosts ~/.ssh/known_hosts2
`

func defaultSettings(hop Hop) *settings {
	text := systemDefaults
	home, err := os.UserHomeDir()
	if err == nil { // without a home, the options name the files
		text += homeDefaults
	}
	s := parseSettings(hop, home, text)
	s.set("hostname", strings.ToLower(hop.Host))
	s.set("user", localUser())
	if hop.User != "" {
		s.set("user", hop.User)
	}
	if hop.Port != 0 {
		s.set("port", strconv.Itoa(int(hop.Port)))
	}
	return s
}
