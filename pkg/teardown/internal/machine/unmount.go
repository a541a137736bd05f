package machine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

const (
	// mountTimeout is for each mount, since one dead server can have many.
	mountTimeout = 30 * time.Second
	// mostTogether keeps one umount's arguments, and its time, well within their limits.
	mostTogether = 1000
)

func timeoutFor(mounts int) time.Duration { return remote.Timeout + time.Duration(mounts)*mountTimeout }

func stuckMount(point, reason string) error {
	return &model.HintError{
		Err:  fmt.Errorf("%s will not unmount: %s", point, reason),
		Hint: "no data was deleted; release the mount, or reboot the machine",
	}
}

// Unmount takes every mount out of the tree, and leaves the data of each as it is.
func (m *Machine) Unmount(ctx context.Context) error {
	tree, err := m.readTree(ctx)
	if err != nil {
		return err
	}
	if err := m.detachLoopDevices(ctx, tree); err != nil {
		return err
	}
	before := math.MaxInt
	var complaints string
	for left := tree.Mounts(); len(left) > 0; left = tree.Mounts() {
		volumes, err := tree.Table.NextToUnmount(tree.Holds)
		if err != nil {
			return stuckMount(left[0].Point, err.Error())
		}
		if len(volumes) == 0 {
			return stuckMount(left[0].Point, "a mount outside Kubernetes's folders covers it")
		}
		if len(left) >= before {
			first := slices.Concat(volumes[0].Children, []mounts.Mount{volumes[0].Root})[0]
			return m.explainStuck(ctx, first.Point, complaints)
		}
		results, err := m.conn.Run(ctx, timeoutFor(len(left)), unmountCalls(volumes)...)
		if err != nil {
			return err
		}
		before = len(left)
		complaints = complaintsOf(results)
		tree, err = m.readTree(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

func complaintsOf(results []remote.Result) string {
	var complaints strings.Builder
	for _, result := range results {
		complaints.WriteString(result.Stderr)
	}
	return complaints.String()
}

// unmountCalls gives a process, and a deadline, of its own only to a mount that can hang.
func unmountCalls(volumes []mounts.Volume) []remote.Call {
	var together, oneByOne []string
	for _, volume := range volumes {
		if volume.IsInert {
			together = append(together, volume.Root.Point)
			continue
		}
		oneByOne = append(oneByOne, volume.Root.Point, strconv.Itoa(len(volume.Children)))
		for _, child := range volume.Children {
			oneByOne = append(oneByOne, child.Point)
		}
	}
	var calls []remote.Call
	for points := range slices.Chunk(together, mostTogether) {
		calls = append(calls, remote.UnmountTogether.With(points...))
	}
	if len(oneByOne) > 0 {
		calls = append(calls, remote.UnmountVolumes.With(oneByOne...))
	}
	return calls
}

func (m *Machine) explainStuck(ctx context.Context, point, complaints string) error {
	isInside := func(file string) bool {
		_, inside := mounts.Below(point, file)
		return inside
	}
	open, _ := m.conn.Do(ctx, remote.ListOpenFiles.With()) // the mount is the news, with or without its holder
	var holders []string
	for process := range strings.SplitSeq(open, "\x00\x00") {
		fields := strings.Split(process, "\x00")
		if slices.ContainsFunc(fields[1:], isInside) {
			holders = append(holders, fields[0])
		}
	}
	devices, _ := m.readLoopDevices(ctx)
	for _, device := range devices {
		if isInside(device.backingFile) {
			holders = append(holders, "the loop device "+device.path())
		}
	}
	if len(holders) > 0 {
		return stuckMount(point, "it is held by "+strings.Join(holders, ", "))
	}
	reason := "no process that holds it was found"
	if _, complaint, found := strings.Cut(complaints, point+": "); found {
		complaint, _, _ = strings.Cut(complaint, "\n")
		reason = strings.TrimSuffix(complaint, ".") + ", and " + reason
	}
	return stuckMount(point, reason)
}
