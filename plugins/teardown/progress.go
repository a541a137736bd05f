package teardown

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

// waitNoticeGap keeps a falling count of pods from filling a log.
const waitNoticeGap = 5 * time.Second

var stepWords = map[teardown.Step]string{
	teardown.StepPreflight:      "looking",
	teardown.StepCordon:         "cordoning",
	teardown.StepVolumeUsers:    "stopping the pods that use volumes",
	teardown.StepEvict:          "evicting pods",
	teardown.StepDetach:         "checking that volumes have detached",
	teardown.StepBackup:         "backing up",
	teardown.StepBalancers:      "releasing load balancers",
	teardown.StepRecord:         "recording the teardown",
	teardown.StepMember:         "removing the etcd member",
	teardown.StepControlPlane:   "stopping the control plane",
	teardown.StepRetire:         "retiring the local credentials",
	teardown.StepKubelet:        "stopping the kubelet",
	teardown.StepContainers:     "stopping containers",
	teardown.StepUnmount:        "unmounting",
	teardown.StepState:          "deleting state",
	teardown.StepNetwork:        "cleaning the network",
	teardown.StepReboot:         "rebooting",
	teardown.StepVerify:         "verifying",
	teardown.StepCheck:          "checking that it can go now",
	teardown.StepThen:           "running the command of --then",
	teardown.StepAwaitNode:      "looking for its Node",
	teardown.StepUncordon:       "uncordoning",
	teardown.StepAwaitWorkloads: "checking the workloads",
	teardown.StepUpload:         "sending the backup",
	teardown.StepRestoreEtcd:    "restoring etcd's data",
	teardown.StepInstall:        "putting the files in place",
	teardown.StepStart:          "starting the control plane",
	teardown.StepAwaitAPI:       "asking the API",
	teardown.StepDeleteNode:     "deleting the Node",
}

// progress shows a live line for each node on a terminal, and plain lines elsewhere.
type progress struct {
	out   *console.Stream
	mutex sync.Mutex
	nodes []string
	lines []string
	// noticed is when each node's wait was last printed.
	noticed map[string]time.Time
}

func newProgress(out *console.Stream) *progress {
	return &progress{out: out, noticed: map[string]time.Time{}}
}

func (p *progress) report(event teardown.Event) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	words := stepWords[event.Step]
	switch {
	case event.Ended != "" && event.Node == "":
		words += ": done"
	case event.Ended != "":
		words = string(event.Ended)
	case event.WaitingFor != "":
		words = "waiting for " + event.WaitingFor
	}
	line := cmp.Or(event.Node, "cluster") + ": " + words
	if !p.out.Live() {
		if event.Ended == "" && (!event.Routine || time.Since(p.noticed[event.Node]) > waitNoticeGap) {
			p.out.Printf("%s\n", line)
			p.noticed[event.Node] = time.Now()
		}
		return
	}
	if at := slices.Index(p.nodes, event.Node); at >= 0 {
		p.lines[at] = line
	} else {
		p.nodes, p.lines = append(p.nodes, event.Node), append(p.lines, line)
	}
	p.out.Status(p.lines...)
}
