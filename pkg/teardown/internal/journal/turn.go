package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/pkg/internal/userdir"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/workload"
)

// turnLifetime keeps a run that was given up from making next month's pass over a node.
const turnLifetime = 7 * 24 * time.Hour

// Stage is how far a Turn has got.
type Stage string

// The stages, in their order.
const (
	// StageBegun is written before the cordon.
	StageBegun Stage = "begun"
	// StageAway is written just before the reboot, and once the user's command has replaced the machine.
	StageAway Stage = "away"
	StageDone Stage = "done"
)

// Turn is one node's part in a run that reboots or replaces nodes one at a time. It lasts until that run has finished.
type Turn struct {
	header
	Goal    model.Goal `json:"goal"`
	Stage   Stage      `json:"stage"`
	Time    time.Time  `json:"time"`
	Node    string     `json:"node"`
	NodeUID string     `json:"nodeUID"`
	// Choice is the names and the selector that the run was given.
	Choice string `json:"choice"`
	// These are as they were before the turn.
	Address      string              `json:"address,omitempty"`
	BootID       string              `json:"bootID,omitempty"`
	Cordoned     bool                `json:"cordoned,omitempty"`
	ControlPlane bool                `json:"controlPlane,omitempty"`
	Labels       map[string]string   `json:"labels,omitempty"`
	Taints       []corev1.Taint      `json:"taints,omitempty"`
	Workloads    []workload.Strength `json:"workloads,omitempty"`
	// Containers are the IDs of those that a reboot ends: the Ready DaemonSet pods'.
	Containers []string `json:"containers,omitempty"`
	// Known are the UIDs of all the Nodes then.
	Known []string `json:"known,omitempty"`
}

func turnsFolder(cluster string) string { return filepath.Join("turns", fileName(cluster)) }

// ReadTurns gives a cluster's, by node.
func ReadTurns(cluster string, goal model.Goal) map[string]Turn {
	found := map[string]Turn{}
	for _, turn := range load[Turn](turnsFolder(cluster)) {
		if turn.Cluster == cluster && turn.Goal == goal && time.Since(turn.Time) < turnLifetime {
			found[turn.Node] = turn
		}
	}
	return found
}

// WriteTurn sets its time.
func WriteTurn(cluster string, turn Turn) error {
	turn.header = header{version, cluster}
	turn.Time = time.Now().UTC()
	return store(turnsFolder(cluster), turn.Node, turn)
}

// RemoveTurn takes one that is gone as removed.
func RemoveTurn(cluster, node string) error {
	folder, err := userdir.StatePath(turnsFolder(cluster))
	if err == nil {
		err = os.Remove(filepath.Join(folder, fileName(node)+".json"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
