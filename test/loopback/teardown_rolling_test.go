//go:build loopback

package loopback

import (
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

const marks = `jsonpath={.metadata.labels.team} {.spec.taints[?(@.key=="gpu")].value}`

func (c *liveCluster) poolIsReplacedOneNodeAtATime(t *testing.T) {
	u := c.newTenant(t, "roll", "a", "b", "c")
	u.run(3, u.app("Deployment", "one", "", ""), liveBudget("one", "minAvailable: 1"), u.app("Deployment", "two", "replicas: 2,", ""))
	expect.OK(t, u.sh("kubectl label node roll-a team=shop; kubectl taint node roll-a gpu=big:PreferNoSchedule"))
	u.await(`test "$(kubectl get pdb one -o jsonpath='{.status.expectedPods}')" = 1`)
	// roll-b comes back under another name, which the selector chooses too.
	u.write("roll-a", u.poolNode("a", ""))
	u.write("roll-b", strings.Replace(u.poolNode("new", ""), "'True'", "'False'", 1))
	u.write("roll-c", u.poolNode("c", ""))
	const then = `echo "$BELAY_NODE $BELAY_NODE_ADDRESS $KUBECTL_BASTION_CONTEXT" >>log; ` +
		`if rm fail 2>/dev/null; then exit 7; fi; kubectl create -f "$BELAY_NODE"`
	const command = "node -l pool=roll --skip-host --surge --via bastion"
	expect.Exit(t, u.start(command).Wait(), 3, "no-capacity", "drain --reboot do, or --allow no-capacity")
	expect.Exit(t, u.start(command, "--rolling", "--then", then, "--dry-run").Wait(), 0, "run     echo", "for a new Ready Node")

	u.write("fail", "")
	expect.Exit(t, u.start(command, "--rolling", "--then", then).Wait(), 1,
		"roll-a stopped at then: the command of --then failed: exit status 7",
		"roll-a is torn down, and is not replaced yet", "roll-b was not changed")
	process := u.start(command, "--rolling", "--then", then)
	expect.Output(t, process.Output, "roll-b: waiting for the new Node roll-new to be Ready")
	expect.Equal(t, expect.OK(t, u.kubectl("get", "node", "roll-a", "-o", marks)), "shop big")
	expect.Equal(t, expect.OK(t, u.kubectl("get", "node", "roll-c", "-o", "jsonpath={.spec.unschedulable}")), "")
	expect.NoError(t, process.Signal(syscall.SIGKILL))
	process.Wait()

	u.patchStatus("node", "roll-new", `{"conditions":[{"type":"Ready","status":"True"}]}`)
	result := expect.Exit(t, u.start(command, "--rolling", "--then", then).Wait(), 0, "roll-a was replaced on",
		"roll-b is replaced by the new Node roll-new", "roll-c is torn down, and replaced by the new Node roll-c")
	expect.Lacks(t, result.Stdout, "node/roll-c created")
	each := " 192.0.2.7 " + currentContext + "\n"
	expect.Equal(t, u.read("log"), "roll-a"+each+"roll-a"+each+"roll-b"+each+"roll-c"+each)
	u.awaitReady(3)
	u.expectOutages("one", 0)
	u.expectOutages("two", 0)
	expect.Equal(t, expect.OK(t, u.sh("find .local/state/belay/turns -type f")), "")
}

func TestHintsReachTheClusterAsTheRunDid(t *testing.T) {
	u := newUser(t)
	const name = "hinted"
	u.create(node(name, "team: shop, kubernetes.io/arch: arm64", "taints: [{key: gpu, value: big, effect: NoSchedule}]", ""))
	expect.OK(t, u.sh("mv .kube/config 'my config'; kubectl --kubeconfig 'my config' config unset current-context"))
	way := []string{"--kubeconfig", "my config", "--context", currentContext, "--via", "bastion"}
	teardown := func(args ...string) string {
		return u.kubectl(append(append([]string{"teardown"}, args...), way...)...).Output
	}
	admin := func(args ...string) string { return expect.OK(t, u.kubectl(append(args, way[:4]...)...)) }

	_, hint, _ := strings.Cut(teardown("drain", "-l", "team=none", "--yes"), "check the labels with ")
	hint, _, _ = strings.Cut(hint, ", or ")
	expect.OK(t, u.sh(hint), "team=shop")
	expect.OK(t, u.pasted(teardown("drain", name, "--yes"), "To put it back to work: "), name+" uncordoned")
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), 4)

	removed := teardown("node", name, "--yes", "--skip-host")
	expect.Lacks(t, removed, "arm64")
	_, commands, _ := strings.Cut(removed, "once it has joined again:\n")
	commands, _, _ = strings.Cut(commands, "It took")
	expect.Contains(t, teardown("node", name, "--yes", "--skip-host"), commands)
	admin("create", "-f", u.write("again", node(name, "", "", "")))
	expect.OK(t, u.sh(commands))
	expect.Equal(t, admin("get", "node", name, "-o", marks), "shop big")
}
