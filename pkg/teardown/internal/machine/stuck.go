package machine

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// sampleGap tells a thread that is stuck from one that is only reading a disk.
const sampleGap = time.Second

// blockedThread is a container's. It should end, and waits inside the kernel, where no signal reaches it.
type blockedThread struct{ id, name, container string }

var (
	containerInCgroup = regexp.MustCompile(`kubepods.*[/:-]([0-9a-f]{64})`)
	threadName        = regexp.MustCompile(`^Name:\s*(.*)`)
	// pendingKill is the ninth bit of a mask of signals.
	pendingKill = regexp.MustCompile(`(?m)^(SigPnd|ShdPnd):\s*[0-9a-f]*[13579bdf][0-9a-f]{2}$`)
)

// isEnding takes a thread's status. One that is exiting has given up its memory by the time it closes its files.
func isEnding(status string) bool {
	return pendingKill.MatchString(status) || !strings.Contains(status, "\nVmSize:")
}

// BlameStuckProcess takes the failure of a wait for pods to stop. If a pod's process is stuck in the kernel, it
// adds that and what frees it. Otherwise it gives the failure as it is.
func (m *Machine) BlameStuckProcess(ctx context.Context, failure error) error {
	earlier := m.blockedThreads(ctx)
	if len(earlier) == 0 {
		return failure
	}
	time.Sleep(sampleGap)
	for _, thread := range m.blockedThreads(ctx) {
		pod, err := m.runtime.PodOf(ctx, thread.container)
		if err != nil || !slices.Contains(earlier, thread) {
			continue
		}
		const stuck = "%w: %s (process %s) of the pod %s is stuck in the kernel, as when its storage does not answer"
		return &model.HintError{
			Err:  fmt.Errorf(stuck, failure, thread.name, thread.id, pod),
			Hint: "bring that storage back, which saves what the pod has written, or reset the machine, which loses it",
		}
	}
	return failure
}

func (m *Machine) blockedThreads(ctx context.Context) []blockedThread {
	entries, _ := m.conn.List(ctx, remote.ListBlockedThreads.With()) // the failure is the news, with or without its cause
	var threads []blockedThread
	for fields := range slices.Chunk(entries, 3) {
		if len(fields) < 3 || !isEnding(fields[1]) {
			continue
		}
		name, container := threadName.FindStringSubmatch(fields[1]), containerInCgroup.FindStringSubmatch(fields[2])
		if name != nil && container != nil {
			threads = append(threads, blockedThread{fields[0], name[1], container[1]})
		}
	}
	return threads
}
