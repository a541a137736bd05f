//go:build lab

package lab_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestControlPlanesLeaveFromBehindHaproxyAndKeepalived(t *testing.T) {
	onlyInFull(t, "it joins two more control planes")
	withWorkers(t)
	join(t, "cp2")
	join(t, "cp3")
	t.Cleanup(func() {
		expect.OK(t, lab.Do(context.WithoutCancel(t.Context()), "endpoint", "cp1"))
		removeHosts(t, "cp2", "cp3")
	})
	afterwards(t, "cp1", "systemctl stop keepalived")
	afterwards(t, "bastion", "systemctl stop haproxy")

	expect.OK(t, lab.Do(t.Context(), "haproxy", "cp1", "cp2", "cp3"))
	checkWrites := writeThroughout(t, "https://api.lab.internal:6443")
	expect.OK(t, teardown(t, "node", "cp3", "--yes"), "removed  the etcd member")

	expect.OK(t, lab.Do(t.Context(), "keepalived", "cp2", "cp1"))
	expect.Error(t, teardown(t, "node", "cp2", "--yes"), 3, "api.lab.internal:6443, leads only to cp2", "--allow endpoint-loss")
	expect.OK(t, teardown(t, "node", "cp2", "--yes", "--allow", "endpoint-loss"), "removed  the etcd member")
	const holds = "ip -o address | grep -cF " + virtualIP + "/ || :"
	expect.Eventually(t, func() error {
		if on(t, "cp1", holds)+on(t, "cp2", holds) != "10" {
			return errors.New("the address is not on cp1 alone")
		}
		return lab.Kubectl(t.Context(), "get", "--raw", "/readyz").Err()
	})
	expectMembers(t, "cp1")
	checkWrites()
}
