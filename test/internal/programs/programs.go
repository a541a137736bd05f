//go:build unix

// Package programs provides the real programs that the tests run.
package programs

import (
	"context"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/test/internal/shell"
)

// RaceSettings make a race in a plugin fail its command at once, and spare the pause at exit.
const RaceSettings = "GORACE=halt_on_error=1 atexit_sleep_ms=0"

// Root is the top of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Install gives the folder of a group of test/tools/install.
func Install(ctx context.Context, group string) (string, error) {
	result := shell.Shell{}.Run(ctx, filepath.Join(Root(), "test", "tools", "install"), group)
	return strings.TrimSpace(result.Stdout), result.Err()
}

// BuildPlugins builds all three into dir, with the race detector if the caller has it.
func BuildPlugins(ctx context.Context, dir string) error {
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return BuildRacePlugins(ctx, dir)
	}
	return shell.Shell{Dir: Root()}.Run(ctx, "go", "build", "-ldflags=-s -w", "-o", dir+"/", "./cmd/...").Err()
}

// BuildRacePlugins builds all three into dir, with the race detector.
func BuildRacePlugins(ctx context.Context, dir string) error {
	return shell.Shell{Dir: Root()}.Run(ctx, "go", "build", "-race", "-ldflags=-w", "-o", dir+"/", "./cmd/...").Err()
}

// KrewInstall runs `make krew-install` under the given KREW_ROOT.
func KrewInstall(ctx context.Context, krewRoot string, variables ...string) shell.Result {
	return shell.Shell{Dir: Root()}.With("KREW_ROOT="+krewRoot).Run(ctx, append([]string{"make", "--silent", "krew-install"}, variables...)...)
}
