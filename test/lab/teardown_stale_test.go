//go:build lab

package lab_test

import (
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

// runScratchPod starts a pod with emptyDir data on node1. The function that it gives expects both to be there still.
func runScratchPod(t *testing.T) (expectUntouched func()) {
	expect.OK(t, lab.Apply(t.Context(), workload.Pod("scratch", "node1", "volumes: [{name: d, emptyDir: {}}], "+
		"containers: ["+workload.Idle("volumeMounts: [{name: d, mountPath: /d}]")+"]")))
	on(t, "cp1", "kubectl wait --timeout 3m --for condition=Ready pod/scratch")
	on(t, "node1", "cd /var/lib/kubelet/pods/*/volumes/*empty-dir/d; echo precious >file")
	before := fingerprint(t, "node1")
	return func() {
		t.Helper()
		expect.Equal(t, fingerprint(t, "node1"), before)
		expect.Equal(t, on(t, "node1", "cat /var/lib/kubelet/pods/*/volumes/*empty-dir/d/file"), "precious")
	}
}

func TestNoEarlierRunTouchesAMachineThatHasJoinedAgain(t *testing.T) {
	withWorkers(t)
	agreeToNode := atPrompt(t, "node", "node1", "--force", "--delete-emptydir-data")
	wakeNode := suspendAfter(t, "node1: checking that volumes", "node", "node1", "--yes")
	wakeSkipHost := suspendAfter(t, "node1: cordoning", append(acceptingLoss, "--skip-host")...)
	admin(t, "delete", "node", "node1")
	agreeToHost := atPrompt(t, "host", "node1")
	wakeHost := suspendAfter(t, "node1: stopping the kubelet", "host", "node1", "--yes")

	expect.OK(t, teardown(t, "host", "node1", "--yes"))
	join(t, "node1")
	expectUntouched := runScratchPod(t)

	expect.Exit(t, agreeToHost(), 3, "cluster-alive", "still lists it", "nothing was changed")
	expectUntouched()
	expect.Exit(t, agreeToNode(), 3, "plan-changed", "node1 is another Node", "nothing was changed")
	expectUntouched()
	expect.Exit(t, wakeNode(), 1, "stopped at stop-kubelet", "lost its claim on the machine")
	expectUntouched()
	expect.Exit(t, wakeHost(), 1, "stopped at stop-containers", "lost its claim on the machine")
	expectUntouched()
	expect.Exit(t, wakeSkipHost(), 1, "stopped at evict", "another Node has taken the name node1")
	expectUntouched()
}

func TestRunStopsAtACredentialThatItDidNotProve(t *testing.T) {
	withWorkers(t)
	wake := suspendAfter(t, "node1: checking that volumes", "node", "node1", "--yes")
	// kubeadm knows nothing of the claim, which stays the first run's.
	on(t, "node1", "kubeadm reset --force 2>&1")
	admin(t, "delete", "node", "node1")
	join(t, "node1")
	afterwards(t, "node1", "rm -r /var/lib/belay")
	expectUntouched := runScratchPod(t)
	expect.Exit(t, wake(), 1, "stopped at stop-kubelet", "a credential that this run did not prove", "/etc/kubernetes/")
	expectUntouched()
}

func TestWhatChangesDuringThePromptStopsTheRun(t *testing.T) {
	withWorkers(t)
	agree := atPrompt(t, "node", "node1")
	expectUntouched := runScratchPod(t)
	expect.Exit(t, agree(), 3, "unmanaged-pod", "default/scratch would lose its emptyDir data", "nothing was changed")
	expectUntouched()

	agree = atPrompt(t, "node", "node1", "--force", "--delete-emptydir-data")
	on(t, "node1", "mkdir /var/lib/kubelet/mine; ip route add blackhole 10.9.0.0/26 proto 80")
	afterwards(t, "node1", "rmdir /var/lib/kubelet/mine; ip route delete blackhole 10.9.0.0/26 proto 80")
	expect.Exit(t, agree(), 3, "plan-changed", "would now also remove the route blackhole 10.9.0.0/26",
		"would now also keep /var/lib/kubelet/mine", "nothing was changed")
	expectUntouched()
}

func podWithHostPath(name, path string) string {
	return workload.Pod(name, "node1", "volumes: [{name: d, hostPath: {path: "+path+"}}], containers: ["+workload.Idle()+"]")
}

func TestNoRunLosesWhatAnotherHasRecordedOrPlannedToKeep(t *testing.T) {
	afterwards(t, "node1", "rm -r /var/lib/cni/networks/lab/planned /var/lib/cni/networks/lab/recorded /var/lib/belay")
	withWorkers(t)
	// Only a pod's hostPath shows such a folder to be data.
	runPodWithData := func(name string) {
		on(t, "node1", "mkdir -p /var/lib/cni/networks/lab/$1; echo precious >/var/lib/cni/networks/lab/$1/file", name)
		expect.OK(t, lab.Apply(t.Context(), podWithHostPath(name, "/var/lib/cni/networks/lab/"+name)))
		admin(t, "wait", "--timeout", "3m", "--for", "condition=Ready", "pod/"+name)
	}
	runPodWithData("planned")
	agree := atPrompt(t, "node", "node1", "--force")
	admin(t, "delete", "pod", "planned")
	runPodWithData("recorded")
	killAt(t, "node1: checking that volumes", "node", "node1", "--force", "--yes")

	expect.Exit(t, agree(), 0, "lab/planned (volume data)", "lab/recorded (volume data)")
	expect.Equal(t, on(t, "node1", "cat /var/lib/cni/networks/lab/*/file"), "precious\nprecious")
}

func TestKillAsTheNodeIsDeletedLeavesNoRecordOnTheMachine(t *testing.T) {
	withWorkers(t)
	// On node1, the rm of uutils would come first on the PATH.
	killInside(t, "node2", "rm", "/var/lib/belay/teardown.json", "node", "node2", "--yes")
	killAt(t, "node2: deleting the Node", "node", "node2", "--yes")
	expect.OK(t, teardown(t, "node", "node2", "--yes"))
	expectClean(t, "node2")
	on(t, "node2", "[ ! -e /var/lib/belay ]")
	expect.Eventually(t, func() error { return lab.On("node2").Script(t.Context(), "! ls /run/belay*").Err() })
}
