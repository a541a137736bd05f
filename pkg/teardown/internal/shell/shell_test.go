//go:build unix

package shell

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubectl-belay/belay/pkg/internal/seeded"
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
		results, err := s.Run(outer.Context(), time.Minute,
			Line(`printf '%%s\0' %s %s`, words...), Each(words, `printf '%s\0' "$word"`), Batched(`printf '%s\0'`, words))
		if err != nil {
			t.Fatal(err)
		}
		for i, result := range results {
			if want := strings.Join(words, "\x00") + "\x00"; result != (Result{Stdout: want, OK: true}) {
				t.Fatalf("form %d gave %+v", i, result)
			}
		}
	})
}

func TestScriptStopsAtItsFirstErrorAndCannotEatTheNext(t *testing.T) {
	results, err := newShell(t).Run(t.Context(), time.Minute, "cat; echo out; echo why >&2; false; echo never", "echo next")
	if err != nil || results[0] != (Result{"out\n", "why\n", false}) || results[1] != (Result{"next\n", "", true}) {
		t.Errorf("got %+v, %v", results, err)
	}
}

func TestOutputAndTimeAreBounded(t *testing.T) {
	if _, err := newShell(t).Run(t.Context(), time.Minute, "head -c 67108865 /dev/zero"); !errors.Is(err, errTooMuchOutput) {
		t.Errorf("too much output gave %v", err)
	}
	if _, err := newShell(t).Run(t.Context(), time.Millisecond, "sleep 2"); err == nil || !strings.Contains(err.Error(), "did not finish within 1ms") {
		t.Errorf("a slow command gave %v", err)
	}
	if _, err := newShell(t).Run(t.Context(), time.Minute, "kill $$"); !errors.Is(err, errEnded) {
		t.Errorf("a dead shell gave %v", err)
	}
}
