package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// unsettled outlasts the 5 seconds for which etcd refuses a change after a member has reconnected, and an election.
	unsettled = 20 * time.Second
	// removalTimeout also covers an API server that goes away under the exec.
	removalTimeout = 90 * time.Second
	pause          = 250 * time.Millisecond
)

// Removal takes one member out of the cluster.
type Removal struct {
	// Client must talk to a member that stays.
	Client Client
	Member ID
	// Leaving are members that go later. They are the last choice for a new leader.
	Leaving []ID
	Report  func(waitingFor string)
}

// Run returns once the member is no longer listed and the rest commit requests. It checks the quorum
// before each try, and gives a *QuorumError, with nothing removed, if that does not recover.
func (r Removal) Run(ctx context.Context) error {
	started := time.Now()
	for reported := ""; ; {
		done, err := r.try(ctx)
		_, noQuorum := errors.AsType[*QuorumError](err)
		switch waited := time.Since(started); {
		case done:
			return nil
		case noQuorum && waited > unsettled:
			return err
		case waited > removalTimeout:
			return fmt.Errorf("the removal of etcd member %s is not confirmed: %w", r.Member, cmp.Or(err, errors.New("it is still listed")))
		case err == nil && ctx.Err() == nil:
			continue
		case err != nil && ctx.Err() == nil && err.Error() != reported:
			reported = err.Error()
			r.Report("etcd to settle: " + reported)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// try makes at most one change. What came of it is read by the next.
func (r Removal) try(ctx context.Context) (done bool, err error) {
	cluster, err := r.Client.Read(ctx)
	if err != nil {
		return false, err
	}
	member, listed := cluster.Member(r.Member)
	if !listed {
		if !cluster.hasQuorum() {
			return false, errors.New("the other members are not healthy")
		}
		return true, nil
	}
	if err := cluster.CheckRemoval(member); err != nil {
		return false, err
	}
	if cluster.Leader == 0 {
		return false, errors.New("it has no leader")
	}
	// Removing the leader would stall every write until an election.
	if cluster.Leader == member.ID {
		_, err = r.Client.At(member.ClientURLs...).run(ctx, "move-leader", r.successor(cluster).String())
		return false, err
	}
	_, err = r.Client.run(ctx, "member", "remove", member.ID.String())
	return false, err
}

func (r Removal) successor(cluster Cluster) ID {
	healthy, _ := cluster.Without(r.Member).Voters()
	return healthy[max(0, slices.IndexFunc(healthy, func(m Member) bool { return !slices.Contains(r.Leaving, m.ID) }))].ID
}
