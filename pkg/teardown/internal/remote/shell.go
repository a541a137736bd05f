// Package remote is the only way to touch a machine: a named function of the scripts, with arguments
// and a deadline. Data travels as arguments, and never as the text of a script.
package remote

import (
	"context"
	"embed"
	"encoding/base64"
	"io/fs"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/internal/rootshell"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

//go:embed scripts/*.sh
var scripts embed.FS

// Result is what a call printed, and its exit status.
type Result = rootshell.Result

// Shell runs calls on a machine, one after the other and in one round trip. It gives an error
// only if it has lost the machine, and is then of no more use.
type Shell interface {
	Run(ctx context.Context, timeout time.Duration, calls ...Call) ([]Result, error)
	Close()
}

// Opener gives a Shell on a machine that has been logged in to.
type Opener func(context.Context, model.Machine, model.Way) (Shell, error)

// OpenRoot is the Opener of a real machine. It sends the scripts on the shell's standard input.
func OpenRoot(ctx context.Context, login model.Machine, way model.Way) (Shell, error) {
	functions, err := allScripts()
	if err != nil {
		return nil, err
	}
	shell, err := rootshell.Open(ctx, login, way.Password, functions)
	if err != nil {
		return nil, err
	}
	return root{shell}, nil
}

func allScripts() (string, error) {
	var all strings.Builder
	err := fs.WalkDir(scripts, "scripts", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := scripts.ReadFile(name)
		all.Write(content)
		return err
	})
	return all.String(), err
}

type root struct{ *rootshell.Shell }

func (r root) Run(ctx context.Context, timeout time.Duration, calls ...Call) ([]Result, error) {
	tasks := make([]rootshell.Task, len(calls))
	for i, call := range calls {
		if len(call.Guard) > 0 {
			tasks[i] = append(tasks[i], append([]string{"check_claim"}, call.Guard...))
		}
		command := append([]string{call.Function}, call.Args...)
		if len(call.Data) > 0 {
			command = append(command, base64.StdEncoding.EncodeToString(call.Data))
		}
		tasks[i] = append(tasks[i], command)
	}
	return r.Shell.Run(ctx, timeout, tasks...)
}
