package sshclient

import (
	"cmp"
	"context"
	"net"
	"os/exec"
	"syscall"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"
)

const connectionRefused = windows.WSAECONNREFUSED

func dialAgent(ctx context.Context, pipe string) (net.Conn, error) {
	return winio.DialPipeContext(ctx, cmp.Or(pipe, `\\.\pipe\openssh-ssh-agent`))
}

// shellCommand starts a process group of its own: the connection must outlive a Ctrl-C that is
// meant for the user's command.
func shellCommand(line string, withTerminal bool) *exec.Cmd {
	command := exec.Command("cmd.exe") //nolint:noctx // Close ends it
	command.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       `cmd.exe /S /C "` + line + `"`,
		CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	if !withTerminal {
		command.SysProcAttr.CreationFlags |= windows.CREATE_NO_WINDOW
	}
	return command
}

// exposed does not read access lists.
func exposed(string) bool { return false }
