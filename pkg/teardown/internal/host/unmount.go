package host

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/shell"
)

// StuckMountError is a mount that would not go.
type StuckMountError struct {
	Point, Reason string
}

func (e *StuckMountError) Error() string {
	return fmt.Sprintf("%s will not unmount: %s", e.Point, e.Reason)
}

// In these, -c keeps mount and umount from a stat, which hangs where a server is gone.
// gone fails only for an unmount that hangs: whether it worked is read from the table afterwards.
const unmountFunctions shell.Script = `
gone() { timeout -s KILL 10 umount -c -i -- "$1" || [ $? != 137 ]; }
detach() { timeout -s KILL 10 umount -c -i -l -- "$1" || :; }
enslave() { timeout -s KILL 10 mount -c --make-rslave -- "$1"; }
`

// Unmount takes every mount out of the tree, and leaves the data of each as it is.
func (h *Host) Unmount(ctx context.Context) error {
	var before []mounts.Mount
	var complaints string
	for {
		tree, err := h.readTree(ctx)
		if err != nil {
			return err
		}
		left := tree.Mounts()
		if len(left) == 0 {
			return nil
		}
		volumes, err := tree.Table.NextToUnmount(tree.Holds)
		if err != nil {
			return &StuckMountError{Point: left[0].Point, Reason: err.Error()}
		}
		if len(volumes) == 0 {
			return &StuckMountError{Point: left[0].Point, Reason: "a mount outside Kubernetes's folders covers it"}
		}
		if before != nil && len(left) >= len(before) {
			return h.explainStuck(ctx, slices.Concat(volumes[0].Children, []mounts.Mount{volumes[0].Root})[0].Point, complaints)
		}
		// Each mount has deadlines of its own, and one dead server can have many mounts.
		results, err := h.shell.Run(ctx, shell.Deadline+time.Duration(len(left))*30*time.Second, unmountScript(volumes))
		if err != nil {
			return err
		}
		before, complaints = left, results[0].Stderr
	}
}

// unmountScript first makes a volume a slave. Otherwise, unmounting the child of a recursive bind
// would also unmount its source's own mount, outside the tree.
func unmountScript(volumes []mounts.Volume) shell.Script {
	var script strings.Builder
	script.WriteString(string(unmountFunctions))
	for _, volume := range volumes {
		steps := shell.Script("")
		for _, child := range volume.Children {
			steps += shell.Line(`gone %s &&`, child.Point)
		}
		// The way to a child leads through its parent's server. If that hangs, only a lazy unmount clears both.
		steps += shell.Line(`gone %s || detach %[1]s`, volume.Root.Point)
		if len(volume.Children) > 0 {
			steps = shell.Line(`if enslave %s; then`, volume.Root.Point) + steps + "fi\n"
		}
		script.WriteString(string(steps))
	}
	return shell.Script(script.String())
}

// openFilesScript reads the links without following them.
const openFilesScript = `for process in /proc/[0-9]*; do
name=$(cat $process/comm 2>/dev/null) || continue
printf '%s\0' "$name (process ${process#/proc/})"; find $process/cwd $process/root $process/exe $process/fd -maxdepth 1 -type l -printf '%l\0' 2>/dev/null || :; printf '\0'
done`

func (h *Host) explainStuck(ctx context.Context, point, complaints string) error {
	stuck := &StuckMountError{Point: point, Reason: "no process that holds it was found"}
	if _, complaint, found := strings.Cut(complaints, point+": "); found {
		complaint, _, _ = strings.Cut(complaint, "\n")
		stuck.Reason = strings.TrimSuffix(complaint, ".") + ", and " + stuck.Reason
	}
	var open string
	var holders []string
	_ = h.ask(ctx, question{openFilesScript, &open}) // the mount is the news, with or without its holder
	for process := range strings.SplitSeq(open, "\x00\x00") {
		fields := strings.Split(process, "\x00")
		if slices.ContainsFunc(fields[1:], func(file string) bool { _, inside := mounts.Below(point, file); return inside }) {
			holders = append(holders, fields[0])
		}
	}
	if len(holders) > 0 {
		stuck.Reason = "it is held by " + strings.Join(holders, ", ")
	}
	return stuck
}
