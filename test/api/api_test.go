//go:build loopback

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/programs"
)

const released = `package engine

type Code string

const Blocked Code = "blocked"

type Blocker struct {
	Code Code
	Hint string
}

func (b Blocker) Lifted() bool { return false }

func Decide() []Blocker { return nil }
`

// The same API, with its types moved into an internal package, and one of them renamed there.
const (
	aliases = `package engine

import "example.test/pkg/engine/internal/model"

type Code = model.BlockerCode
type Blocker = model.Blocker

const Blocked = model.Blocked

func Decide() []model.Blocker { return nil }
`
	model = `package model

type BlockerCode string

const Blocked BlockerCode = "blocked"

type Blocker struct {
	Code BlockerCode
	Hint string
}

func (b Blocker) Lifted() bool { return false }
`
)

func write(t *testing.T, name, content string) {
	expect.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	expect.NoError(t, os.WriteFile(name, []byte(content), 0o600))
}

func TestMovedTypesAreCompatibleAndStillChecked(t *testing.T) {
	bin, err := programs.Install(t.Context(), "apidiff")
	expect.NoError(t, err)
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Chdir(t.TempDir())
	write(t, "go.mod", "module example.test\ngo 1.26\n")
	write(t, "pkg/engine/engine.go", released)
	expect.NoError(t, writeOutlines(releasedFolder))

	for _, c := range []struct{ old, new, want string }{
		{},
		{old: "Hint string", new: "Hint, Added string"},
		{"Hint string", "", "Blocker.Hint: removed"},
		{"Hint string", "Hint int", "Blocker.Hint: changed from string to int"},
		{"Hint string", "Hint string; hidden []int", "Blocker: old is comparable, new is not"},
		{"Lifted", "lifted", "Blocker.Lifted: removed"},
		{"(b Blocker)", "(b *Blocker)", "Blocker.Lifted: removed"},
		{`"blocked"`, `"other"`, "Blocked: value changed"},
		{"Decide()", "Decide(int)", "Decide: changed"},
	} {
		write(t, "pkg/engine/engine.go", strings.Replace(aliases, c.old, c.new, 1))
		write(t, "pkg/engine/internal/model/model.go", strings.Replace(model, c.old, c.new, 1))
		err := check()
		if c.want == "" {
			expect.NoError(t, err)
		} else if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q for %q: want %q, got %v", c.new, c.old, c.want, err)
		}
	}

	expect.NoError(t, os.Rename("pkg/engine/engine.go", "pkg/engine.go"))
	write(t, "pkg/engine.go", released)
	if check() == nil {
		t.Error("a package that is gone passed")
	}
}
