//go:build unix

package shell

import (
	"context"
	"io"
	"os"

	"github.com/creack/pty"
)

// Terminal is a command on a terminal of 80 columns. All that it shows is in Output.
type Terminal struct {
	*Process
	// Keyboard is the terminal's far end.
	Keyboard *os.File
}

// OnTerminal starts a command, which is killed when the context ends.
func (s Shell) OnTerminal(ctx context.Context, args ...string) *Terminal {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	t := &Terminal{Process: newProcess(s.With("TERM=xterm").Command(ctx, args...), args)}
	var err error
	t.Keyboard, err = pty.StartWithSize(t.command, &pty.Winsize{Rows: 24, Cols: 80})
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(t.Output, t.Keyboard) // ends when the last process has let go of the terminal
		close(drained)
	}()
	t.watch(err, func() {
		select {
		case <-drained:
		case <-ctx.Done():
		}
		cancel()
		_ = t.Keyboard.Close()
	})
	return t
}

// Type presses keys.
func (t *Terminal) Type(keys string) { _, _ = io.WriteString(t.Keyboard, keys) }
