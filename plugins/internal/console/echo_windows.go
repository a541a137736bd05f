package console

import (
	"os"

	"golang.org/x/sys/windows"
)

// hideTyping cannot use moby/term, which on Windows makes Ctrl-C exit with no clean-up.
func hideTyping(keyboard *os.File) error {
	return windows.SetConsoleMode(windows.Handle(keyboard.Fd()), windows.ENABLE_PROCESSED_INPUT|windows.ENABLE_LINE_INPUT)
}
