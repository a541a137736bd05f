package machine

import (
	"context"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// StopKubelet also disables it, and kube-proxy, where they are the cluster's own units.
// An agent is disabled because its token would join it again.
func (m *Machine) StopKubelet(ctx context.Context) error {
	if agent := m.record.Parts.Agent; agent.Exists() {
		if _, err := m.conn.Do(ctx, remote.DisableAndStopAgent.With(agent.Unit)); err != nil {
			return err
		}
	}
	units := slices.DeleteFunc(slices.Clone(m.record.Parts.Units), func(unit string) bool {
		return unit != distro.KubeletUnit && unit != distro.ProxyUnit
	})
	if _, err := m.conn.Do(ctx, remote.DisableAndStopUnits.With(units...)); err != nil {
		return err
	}
	_, err := m.conn.Do(ctx, remote.StopUnit.With(distro.KubeletUnit))
	return err
}

// StopUnits stops and disables a control plane of plain units. Their files and programs stay.
func (m *Machine) StopUnits(ctx context.Context) error {
	_, err := m.conn.Do(ctx, remote.DisableAndStopUnits.With(m.record.Parts.Units...))
	return err
}

// StopContainers removes them all, with their cgroups, and gives a note if the runtime could not be made
// to forget them. The end of the context stops only the wait for the containers.
func (m *Machine) StopContainers(interruptible context.Context, grace containers.Grace) (note string, err error) {
	ctx := context.WithoutCancel(interruptible)
	if err := m.runtime.Prepare(ctx); err != nil {
		return "", err
	}
	// A control plane serves the others to the end, and its API server would wait for its etcd.
	spared := distro.TraitsOf(m.record.Parts).Containers
	if err := containers.Stop(interruptible, m.runtime, grace, spared); err != nil {
		return "", m.BlameStuckProcess(ctx, err)
	}
	note, err = m.runtime.Forget(ctx)
	if err != nil {
		return "", err
	}
	_, err = m.conn.Do(ctx, remote.RemovePodCgroups.With())
	return note, err
}
