package teardown

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
)

// shellCommand writes the command line itself, since Go would put a backslash before each quote, and cmd.exe
// knows no such escape. With /S, cmd.exe takes off the outer quotes and leaves the rest as it is.
func shellCommand(ctx context.Context, text string) *exec.Cmd {
	command := exec.CommandContext(ctx, "cmd")
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + text + `"`}
	return command
}

var plainPath = regexp.MustCompile(`^([\w.:+-]*\\[\w.\\+-]+)($|\s)`)

// checkShellCommand looks for the first word only if that is a path: any other may be one of cmd.exe's own commands.
func checkShellCommand(_ context.Context, text string) error {
	match := plainPath.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return nil
	}
	if _, err := exec.LookPath(match[1]); err != nil {
		return notAProgram(match[1])
	}
	return nil
}
