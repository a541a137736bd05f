package config

import "testing"

func TestPathsOfWindowsSSHBecomeNative(t *testing.T) {
	for path, want := range map[string]string{
		"/dev/null":                           "NUL",
		"/c/Users/me/.ssh/known_hosts":        "c:/Users/me/.ssh/known_hosts",
		"/cygdrive/d/keys/id":                 "d:/keys/id",
		`__PROGRAMDATA__\ssh/ssh_known_hosts`: `C:\ProgramData\ssh/ssh_known_hosts`,
		`C:\Users\me/.ssh/known_hosts`:        `C:\Users\me/.ssh/known_hosts`,
		"/etc/ssh/ssh_known_hosts":            "/etc/ssh/ssh_known_hosts",
	} {
		if got := windowsPath(path, `C:\ProgramData`); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
