package teardown

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand writes the command line itself, since Go would put a backslash before each quote, and cmd.exe
// knows no such escape. With /S, cmd.exe takes off the outer quotes and leaves the rest as it is.
func shellCommand(ctx context.Context, text string) *exec.Cmd {
	command := exec.CommandContext(ctx, "cmd")
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + text + `"`}
	return command
}
