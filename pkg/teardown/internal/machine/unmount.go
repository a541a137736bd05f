package machine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// mountTimeout is for each mount, since one dead server can have many.
const mountTimeout = 30 * time.Second

func stuckMount(point, reason string) error {
	return fmt.Errorf("%s will not unmount: %s", point, reason)
}

// Unmount takes every mount out of the tree, and leaves the data of each as it is.
func (m *Machine) Unmount(ctx context.Context) error {
	before := math.MaxInt
	var complaints string
	for {
		tree, err := m.readTree(ctx)
		if err != nil {
			return err
		}
		left := tree.Mounts()
		if len(left) == 0 {
			return nil
		}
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
		results, err := m.conn.Run(ctx, remote.Timeout+time.Duration(len(left))*mountTimeout, unmountCall(volumes))
		if err != nil {
			return err
		}
		before = len(left)
		complaints = results[0].Stderr
	}
}

func unmountCall(volumes []mounts.Volume) remote.Call {
	var args []string
	for _, volume := range volumes {
		args = append(args, volume.Root.Point, strconv.Itoa(len(volume.Children)))
		for _, child := range volume.Children {
			args = append(args, child.Point)
		}
	}
	return remote.UnmountVolumes.With(args...)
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
