//go:build lab

package lab_test

import (
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestNodeThatIsNotBackStopsTheRebootsAndNoneIsRepeated(t *testing.T) {
	onlyInFull(t, "it waits a timeout out")
	withWorkers(t)
	workers := []string{"node1", "node2"}
	command := []string{"drain", "node1", "node2", "--reboot", "--yes"}
	admin(t, "cordon", "node2")
	before := ofEach(t, workers, bootID)
	on(t, "node1", "systemctl disable kubelet 2>&1")
	expect.Exit(t, teardown(t, append(command, "--timeout", "45s")...), 1, "node1 stopped at", "node2 was not changed")
	expect.Equal(t, ofEach(t, workers, bootID), before)

	rebooted := on(t, "node1", "systemctl enable --now kubelet 2>/dev/null; cat /proc/sys/kernel/random/boot_id")
	expect.OK(t, teardown(t, command...), "node1 is rebooted, and back at work", "node2 is rebooted. It was cordoned before")
	after := ofEach(t, workers, bootID)
	expectAllNew(t, before, after)
	expect.Equal(t, after[0], rebooted)
	expect.Equal(t, ofEach(t, workers, "{.spec.unschedulable}"), []string{"", "true"})
}

func TestControlPlanesRebootOnlyWhileTheOthersHoldTheQuorum(t *testing.T) {
	onlyInFull(t, "it builds a cluster of its own")
	withWorkers(t)
	labHas = whoKnowsWhat
	expect.Error(t, teardown(t, "drain", "cp1", "--reboot", "--yes"), 3, "last-control-plane", "without --reboot")
	join(t, "cp2")
	expect.Error(t, teardown(t, "drain", "cp2", "--reboot", "--yes"), 3, "etcd would have 1 of 2 voters healthy", "join another")
	join(t, "cp3")

	planes := []string{"cp1", "cp2", "cp3"}
	command := []string{"drain", "-l", "node-role.kubernetes.io/control-plane", "--reboot", "--yes"}
	before := ofEach(t, planes, bootID)
	expect.Exit(t, teardown(t, command...), 3, "endpoint-loss")
	t.Log(expect.Exit(t, teardown(t, append(command, "--allow", "endpoint-loss")...), 0).Output)
	expectAllNew(t, before, ofEach(t, planes, bootID))
	expectMembers(t, "cp1 cp2 cp3")
}
