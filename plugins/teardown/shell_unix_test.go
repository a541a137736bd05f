//go:build unix

package teardown

import (
	"os"
	"testing"
)

func TestCommandsThatShCanRunPassTheCheckWithoutRunning(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", ".")
	err := os.WriteFile("rebuild.sh", []byte("#!/bin/sh\ntouch ran\n"), 0o700) //nolint:gosec // it must be executable
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"./rebuild.sh", " ./rebuild.sh --fast\n", "~/rebuild.sh", "touch ran", "cd . && ./rebuild.sh", ". ./rebuild.sh",
		"if true; then ./rebuild.sh; fi", "for i in 1; do ./rebuild.sh; done", "POOL=web ./rebuild.sh",
		`"$HOME/rebuild.sh"`, "./$BELAY_NODE.sh", "again () { ./rebuild.sh; }; again", "$(touch ran)",
	} {
		if err := checkShellCommand(t.Context(), text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := os.Stat("ran"); err == nil {
		t.Error("the check ran a command")
	}
}
