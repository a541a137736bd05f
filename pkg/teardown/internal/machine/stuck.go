package machine

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// sampleGap tells a thread that is stuck from one that is only reading a disk.
const sampleGap = time.Second

// blockedThread is a container's, and waits inside the kernel, where no signal reaches it.
type blockedThread struct{ id, name, container string }

var containerInCgroup = regexp.MustCompile(`kubepods.*[/:-]([0-9a-f]{64})`)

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
		if match := containerInCgroup.FindStringSubmatch(fields[len(fields)-1]); match != nil && len(fields) == 3 {
			threads = append(threads, blockedThread{fields[0], fields[1], match[1]})
		}
	}
	return threads
}
