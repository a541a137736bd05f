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
	teardown.StepPassword:       "deleting the node's password from the cluster",
	teardown.StepDeleteNode:     "deleting the Node",
}

// progress shows a live line for each node on a terminal, and plain lines elsewhere.
type progress struct {
	out *console.Stream
	// retiresNothing is set for a cluster's teardown that leaves the kubeconfig alone.
	retiresNothing bool

	mutex sync.Mutex
	rows  []progressRow
	// noticed is when each node's wait was last printed.
	noticed map[string]time.Time
}

// progressRow is the live line of a node, or of the cluster.
type progressRow struct {
	last  teardown.Event
	words string
}

func newProgress(out *console.Stream) *progress {
	return &progress{out: out, noticed: map[string]time.Time{}}
}

func (p *progress) report(event teardown.Event) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.out.Live() {
		p.out.Status(p.update(event)...)
		return
	}
	if event.Ended == "" && (!event.Routine || time.Since(p.noticed[event.Node]) > waitNoticeGap) {
		p.out.Printf("%s\n", progressRow{event, p.describe(event)})
		p.noticed[event.Node] = time.Now()
	}
}

func (r progressRow) String() string { return cmp.Or(r.last.Node, "cluster") + ": " + r.words }

func (p *progress) describe(event teardown.Event) string {
	words := stepWords[event.Step]
	if event.Step == teardown.StepRetire && p.retiresNothing {
		words = "checking that its API no longer answers"
	}
	switch {
	case event.Ended != "" && event.Node == "":
		return words + ": done"
	case event.Ended != "":
		return string(event.Ended)
	case event.WaitingFor != "":
		return "waiting for " + event.WaitingFor
	}
	return words
}

// update gives the live lines after the event. No event ends a node's step, but nothing else
// runs beside a cordon or beside a step of the cluster's, so those show that it has ended.
func (p *progress) update(event teardown.Event) []string {
	for i, row := range p.rows {
		isAtWork := row.last.Node != "" && row.last.Ended == ""
		if isAtWork && (row.last.Step == teardown.StepCordon || event.Node == "") {
			p.rows[i].words = "cordoned, and waiting for its turn"
		}
	}
	at := slices.IndexFunc(p.rows, func(row progressRow) bool { return row.last.Node == event.Node })
	if at < 0 {
		at = len(p.rows)
		p.rows = append(p.rows, progressRow{})
	}
	p.rows[at] = progressRow{event, p.describe(event)}
	lines := make([]string, len(p.rows))
	for i, row := range p.rows {
		lines[i] = row.String()
	}
	return lines
}
