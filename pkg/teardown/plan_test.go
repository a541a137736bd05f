package teardown_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kubectl-belay/belay/pkg/teardown"
)

func TestEditingThePlanLiftsNoBlocker(t *testing.T) {
	logins := 0
	way := teardown.Way{Dest: "node1", Connect: func(context.Context) (teardown.Machine, error) {
		logins++
		return nil, errors.New("refused")
	}}
	facts, err := teardown.InspectHost(t.Context(), teardown.HostRequest{Way: way})
	if err != nil {
		t.Fatal(err)
	}
	defer facts.Close()
	plan := teardown.NewPlan(facts)
	plan.Blockers[0].Code = teardown.DiskFull
	plan.Allowed, plan.Blockers = plan.Blockers, nil

	_, err = plan.Apply(t.Context(), teardown.Pace{})
	for _, err := range []error{err, plan.Blocked()} {
		blocked, isBlocked := errors.AsType[*teardown.BlockedError](err)
		if !isBlocked || blocked.Blockers[0].Code != teardown.HostUnreachable || logins != 1 {
			t.Errorf("got %v, after %d logins", err, logins)
		}
	}
}
