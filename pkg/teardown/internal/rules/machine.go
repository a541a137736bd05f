package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-belay/belay/internal/hint"
	"github.com/kubectl-belay/belay/internal/rootshell"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// one is a list with one blocker.
func one(code model.Code, node, object, message, hint string) []model.Blocker {
	return []model.Blocker{{Code: code, Node: node, Object: object, Message: message, Hint: hint}}
}

// WayRound is what a command offers for a machine that cannot be cleaned. Each part ends a hint.
type WayRound struct{ Always, IfUnreachable string }

// Inaccessible says why a machine could not be read, or is not one that can be cleaned.
func Inaccessible(n inventory.Node, way WayRound) []model.Blocker {
	const ownTools = "clean the machine with its own tools"
	m := n.Machine
	blocker := func(code model.Code, message, hint string) []model.Blocker {
		return one(code, n.Name, m.Dest, message, hint+way.Always)
	}
	message := fmt.Sprintf("%s: %v", m.Dest, m.Failure)
	switch {
	case m.Failure == nil && m.Unsupported == "":
		return nil
	case m.Failure == nil && m.NeedsToolsOf.Name != "":
		// It has no way round, since --skip-host would delete a voter's Node.
		steps := ownSteps(m.NeedsToolsOf, n)
		return one(model.UnsupportedHost, n.Name, m.Dest, m.Dest+" cannot be cleaned: "+m.Unsupported, steps)
	case m.Failure == nil:
		return blocker(model.UnsupportedHost, m.Dest+" cannot be cleaned: "+m.Unsupported, ownTools)
	case hint.Of(m.Failure) != "":
		return blocker(model.HostUnreachable, m.Failure.Error(), hint.Of(m.Failure)+way.IfUnreachable)
	case errors.Is(m.Failure, rootshell.ErrNeedsTTY):
		return blocker(model.Forbidden, message, "add `Defaults:USER !requiretty` to its sudoers, or use --ssh-user root")
	case errors.Is(m.Failure, rootshell.ErrNotRoot):
		return blocker(model.Forbidden, message,
			"give the login sudo, run on a terminal to type its password, or use --ssh-user root")
	case errors.Is(m.Failure, rootshell.ErrNoShell):
		return blocker(model.UnsupportedHost, message, ownTools)
	case errors.Is(m.Failure, containers.ErrRuntime):
		return blocker(model.UnsupportedHost, message, "start containerd, with ctr installed")
	case errors.Is(m.Failure, containers.ErrCrictl):
		return blocker(model.UnsupportedHost, message, "start the container runtime")
	}
	return blocker(model.HostUnreachable, message, "check the machine, then run the command again"+way.IfUnreachable)
}

// IsUnreachable says that SSH has failed, and not something on the machine.
func IsUnreachable(n inventory.Node) bool {
	blockers := Inaccessible(n, WayRound{})
	return len(blockers) > 0 && blockers[0].Code == model.HostUnreachable
}

// Unprovable is Inaccessible, and also refuses a credential that cannot be read: it may be another node's.
func Unprovable(n inventory.Node, way WayRound) []model.Blocker {
	m := n.Machine
	if blockers := Inaccessible(n, way); len(blockers) > 0 || m.Unreadable == "" {
		return blockers
	}
	return one(model.CredentialUnreadable, n.Name, m.Dest, m.Dest+" cannot be proved: "+m.Unreadable,
		"repair that file on the machine or, if you are sure that it is the right machine, remove it"+way.Always)
}

// WrongMachine is for the machine of a Node.
func WrongMachine(n inventory.Node, mismatch Mismatch, way WayRound) []model.Blocker {
	if mismatch == "" {
		return nil
	}
	dest := n.Machine.Dest
	return one(model.IdentityMismatch, n.Name, dest, fmt.Sprintf("%s is not %s's machine: %s", dest, n.Name, mismatch),
		"name the right machine with --ssh-host "+n.Name+"=DEST"+way.Always)
}

// NotAController is for a machine that was named as one, and has failed its proof.
func NotAController(n inventory.Node, mismatch Mismatch) []model.Blocker {
	dest := n.Machine.Dest
	return one(model.IdentityMismatch, n.Name, dest,
		fmt.Sprintf("%s is not proved to be a controller of this cluster: %s", dest, mismatch),
		"check --ssh-host, which takes a controller's DEST, or NODE=DEST")
}

// MovedOn is for a machine that only the record calls the cluster's, and that has failed its proof.
func MovedOn(n inventory.Node, clusterID string, mismatch Mismatch) []model.Blocker {
	dest := n.Machine.Dest
	return one(model.IdentityMismatch, n.Name, dest,
		fmt.Sprintf("%s is no longer cluster %s's: %s", dest, clusterID, mismatch),
		"--skip-unreachable, to leave it as it is")
}

// UnsafeMounts takes the mounts that a kubelet would delete through.
func UnsafeMounts(node string, points []string) []model.Blocker {
	var blockers []model.Blocker
	for _, point := range points {
		blockers = append(blockers, one(model.UnsafeMount, node, point,
			"the kubelet would erase what is mounted at "+point, "unmount it on "+node+" first")...)
	}
	return blockers
}

const throughFullDisk = "free a little space there, or --allow disk-full to keep the record in memory meanwhile"

// Disks names the first folder that is read-only, since the others are mostly on the same disk, and each that is full.
func Disks(n inventory.Node) []model.Blocker {
	m := n.Machine
	if folders := m.Survey.ReadOnly; len(folders) > 0 {
		return one(model.DiskReadOnly, n.Name, folders[0], folders[0]+" on "+m.Dest+" is read-only",
			"see in the machine's dmesg whether the disk has failed, then repair it or remount it read-write")
	}
	var blockers []model.Blocker
	for _, folder := range m.Survey.Full {
		advice := "free a little space there"
		if folder == machine.RecordFolder {
			advice = throughFullDisk
		}
		blockers = append(blockers, one(model.DiskFull, n.Name, folder,
			folder+" on "+m.Dest+" has no room left for the teardown's record", advice)...)
	}
	return blockers
}

// Unclaimable says why a machine could not be claimed.
func Unclaimable(n inventory.Node, err error) []model.Blocker {
	dest := n.Machine.Dest
	if unproved, changed := errors.AsType[*remote.UnprovedError](err); changed {
		return Changed(n.Name, unproved.Path, dest+" has a new credential, "+unproved.Path)
	}
	if _, refused := errors.AsType[*machine.WriteError](err); refused {
		return one(model.DiskFull, n.Name, machine.RecordFolder, fmt.Sprintf("on %s, %v", dest, err), throughFullDisk)
	}
	n.Machine.Failure = err
	return Inaccessible(n, WayRound{})
}

// Changed is for something that is no longer as the plan had it.
func Changed(node, object, what string) []model.Blocker {
	return one(model.PlanChanged, node, object, "since the plan was made, "+what,
		"run the same command again, to see the plan as it is now")
}

// StateFolder takes the error of a trial write on the workstation.
func StateFolder(err error) []model.Blocker {
	if err == nil {
		return nil
	}
	return one(model.StateUnwritable, "", "state folder", "this workstation cannot record the teardown: "+err.Error(),
		"make room there, or set XDG_STATE_HOME to a folder that you can write")
}

// Kept lists the paths that stay on a machine, each once. local are the volumes whose data is there.
func Kept(local []*corev1.PersistentVolume, shared []string, survey machine.Survey) []model.Kept {
	kept := []model.Kept{}
	add := func(reason string, paths ...string) {
		for _, path := range paths {
			if path != "" && !slices.ContainsFunc(kept, func(k model.Kept) bool { return k.Path == path }) {
				kept = append(kept, model.Kept{Path: path, Reason: reason})
			}
		}
	}
	for _, volume := range local {
		add(VolumeReason+volume.Name, inventory.PathOf(volume))
	}
	add("volume data", survey.Keep...)
	for _, own := range survey.OfDistribution {
		add(own.Reason, own.Path)
	}
	add("secret: it holds the key that encrypts the cluster's Secrets", holderOfKey(survey))
	add("a unit names it, but other software may use it too", shared...)
	add("not made by Kubernetes", survey.Unknown...)
	return kept
}

// holderOfKey gives the encryption config, or its folder where that is listed anyway.
func holderOfKey(survey machine.Survey) string {
	for _, path := range survey.Unknown {
		if strings.HasPrefix(survey.EncryptionConfig, path+"/") {
			return path
		}
	}
	return survey.EncryptionConfig
}

// VolumeReason comes before the name of a volume that is kept.
const VolumeReason = "PersistentVolume "
