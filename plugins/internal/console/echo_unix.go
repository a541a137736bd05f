//go:build unix

package console

import (
	"os"

	"github.com/moby/term"
)

func hideTyping(keyboard *os.File) error {
	state, err := term.SaveState(keyboard.Fd())
	if err != nil {
		return err
	}
	return term.DisableEcho(keyboard.Fd(), state)
}
