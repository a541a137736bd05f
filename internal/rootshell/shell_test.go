//go:build unix

package rootshell

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubectl-belay/belay/internal/seeded"
)

// local stands in for SSH with this machine's own shell, in a folder of the test's.
type local string

func (dir local) Run(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error {
	process := exec.CommandContext(ctx, "sh", "-c", command)
	process.Dir, process.Stdout, process.Stderr, process.WaitDelay = string(dir), stdout, stderr, time.Millisecond
	input, err := process.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(input, stdin)
		_ = input.Close()
	}()
	return process.Run()
}

func newShell(t *testing.T) *Shell {
	s := start(t.Context(), local(t.TempDir()), func(string) string { return ": >lock; lock=lock exec sh -s" })
	t.Cleanup(s.Close)
	return s
}

func TestAnyWordReachesItsCommandWhole(outer *testing.T) {
	s := newShell(outer)
	pieces := rapid.SampledFrom([]string{"a", " ", "\n", "\t", "'", `"`, `\`, "$(echo x)", "`echo x`", "$HOME", "*", "~", ";", ")", "#", "%s", "-n", "=", "é", "\xff"})
	word := rapid.Map(rapid.SliceOf(pieces), func(parts []string) string { return strings.Join(parts, "") })
	seeded.Check(outer, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 2, 2).Draw(t, "words")
		results, err := s.Run(outer.Context(), time.Minute, Task{{"printf", `%s\0`, words[0], words[1]}})
		if want := strings.Join(words, "\x00") + "\x00"; err != nil || results[0] != (Result{Stdout: want}) {
			t.Fatalf("got %+v, %v", results, err)
		}
	})
}

func TestTaskStopsAtItsFirstErrorAndCannotEatTheNext(t *testing.T) {
	s := newShell(t)
	s.unsent = "fail() { echo why >&2; (exit 7); echo never; }"
	results, err := s.Run(t.Context(), time.Minute, Task{{"cat"}, {"echo", "out"}, {"fail"}, {"echo", "never"}}, Task{{"echo", "next"}})
	if err != nil || results[0] != (Result{"out\n", "why\n", 7}) || results[1] != (Result{"next\n", "", 0}) {
		t.Errorf("got %+v, %v", results, err)
	}
}

func TestOutputAndTimeAreBounded(t *testing.T) {
	if _, err := newShell(t).Run(t.Context(), time.Minute, Task{{"head", "-c", "67108865", "/dev/zero"}}); !errors.Is(err, errTooMuchOutput) {
		t.Errorf("too much output gave %v", err)
	}
	if _, err := newShell(t).Run(t.Context(), time.Millisecond, Task{{"sleep", "2"}}); err == nil || !strings.Contains(err.Error(), "did not finish within 1ms") {
		t.Errorf("a slow command gave %v", err)
	}
	dead := newShell(t)
	_, _ = dead.Run(t.Context(), time.Minute, Task{{"eval", "kill $$"}}) // its round trip may still end
	if _, err := dead.Run(t.Context(), time.Minute, Task{{"true"}}); !errors.Is(err, ErrConnectionLost) {
		t.Errorf("a dead shell gave %v", err)
	}
}
