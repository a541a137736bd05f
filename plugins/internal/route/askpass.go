package route

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

// prompter chooses between the terminal and $SSH_ASKPASS as ssh does. It gives nil if there is neither.
func prompter(con *console.Console) sshclient.Prompter {
	program, require := os.Getenv("SSH_ASKPASS"), os.Getenv("SSH_ASKPASS_REQUIRE")
	hasDisplay := os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
	usable := program != "" && require != "never" && (hasDisplay || require == "force")
	switch hasTerminal := con.HasTerminal(); {
	case usable && (require == "force" || require == "prefer" || !hasTerminal):
		return askpass(program)
	case hasTerminal:
		return con
	}
	return nil
}

// askpass is a program that takes a prompt as its argument, and prints the answer.
type askpass string

func (a askpass) Secret(ctx context.Context, prompt string) ([]byte, error) {
	command := exec.CommandContext(ctx, string(a), prompt)
	command.WaitDelay = time.Second // its own children may hold the pipes
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("$SSH_ASKPASS gave no answer: %w", err)
	}
	answer, _, _ := bytes.Cut(output, []byte("\n"))
	return bytes.TrimSuffix(answer, []byte("\r")), nil
}

func (a askpass) Confirm(ctx context.Context, question string) (bool, error) {
	answer, err := a.Secret(ctx, question+" (yes/no)")
	return strings.EqualFold(strings.TrimSpace(string(answer)), "yes"), err
}
