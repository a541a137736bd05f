package console

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/term"
)

// Interactive says whether a person is typing the standard input.
func (c *Console) Interactive() bool { return isTerminal(c.In) }

// HasTerminal says whether a prompt can be answered, whatever the standard input is.
func (c *Console) HasTerminal() bool {
	_, err := openKeyboard()
	return err == nil || c.Interactive()
}

// openKeyboard's file is never closed. An abandoned prompt leaves a read waiting on it, and on
// Windows, closing would wait for that read.
var openKeyboard = sync.OnceValues(func() (*os.File, error) { return openTerminal("CONIN$") })

func openTerminal(windowsName string) (*os.File, error) {
	if runtime.GOOS == "windows" {
		return os.OpenFile(windowsName, os.O_RDWR, 0)
	}
	return os.OpenFile("/dev/tty", os.O_RDWR, 0)
}

// Confirm asks a question, which may have several lines. Only y and yes agree.
func (c *Console) Confirm(ctx context.Context, question string) (bool, error) {
	answer, err := c.ask(ctx, question+" [y/N]", false)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	word := strings.ToLower(strings.TrimSpace(string(answer)))
	return word == "y" || word == "yes", err
}

// Secret reads a line without showing it.
func (c *Console) Secret(ctx context.Context, prompt string) ([]byte, error) {
	return c.ask(ctx, prompt, true)
}

// LendTerminal is for another program's question: until resume is called, there is no prompt and no status.
func (c *Console) LendTerminal() (resume func()) {
	setLent := func(lent bool) {
		c.Err.mutex.Lock()
		defer c.Err.mutex.Unlock()
		_, _ = io.WriteString(c.Err.writer, c.Err.eraseStatus())
		c.Err.lent = lent
	}
	c.asking.Lock()
	setLent(true)
	return func() {
		setLent(false)
		c.asking.Unlock()
	}
}

// ask reads from the terminal itself, because the standard input may be meant for a command.
func (c *Console) ask(ctx context.Context, prompt string, hidden bool) ([]byte, error) {
	c.asking.Lock()
	defer c.asking.Unlock()
	keyboard, screen := c.In, c.Err.file
	if opened, err := openKeyboard(); err == nil {
		keyboard = opened
	}
	if !isTerminal(screen) {
		if opened, err := openTerminal("CONOUT$"); err == nil {
			defer opened.Close()
			screen = opened
		}
	}
	descriptor := int(keyboard.Fd())
	state, err := term.GetState(descriptor)
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(descriptor, state) }()
	// This comes before the prompt, since a program or a paste can answer that at once.
	if hidden {
		if err := hideTyping(keyboard); err != nil {
			return nil, err
		}
	}

	release := c.Err.holdForPrompt()
	defer release()
	lines := strings.Split(prompt, "\n")
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	_, _ = io.WriteString(screen, strings.Join(lines, "\n")+" ")

	type reply struct {
		text []byte
		err  error
	}
	replies := make(chan reply, 1)
	go func() {
		line, err := bufio.NewReader(keyboard).ReadBytes('\n')
		replies <- reply{bytes.TrimRight(line, "\r\n"), err}
	}()
	var r reply
	select {
	case r = <-replies:
	case <-ctx.Done():
		r.err = context.Cause(ctx)
	}
	if hidden || r.err != nil {
		_, _ = io.WriteString(screen, "\n")
	}
	return r.text, r.err
}
