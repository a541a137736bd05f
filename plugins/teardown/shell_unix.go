//go:build unix

package teardown

import (
	"context"
	"os/exec"
)

func shellCommand(ctx context.Context, text string) *exec.Cmd {
	return exec.CommandContext(ctx, "sh", "-c", text)
}
