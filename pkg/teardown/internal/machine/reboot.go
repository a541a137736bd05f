package machine

import (
	"context"
	"fmt"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

const (
	machineIDFile = "/etc/machine-id"
	bootIDFile    = "/proc/sys/kernel/random/boot_id"
)

// Boot is one run of one machine.
type Boot struct{ MachineID, BootID string }

// Boot gives the present one.
func (m *Machine) Boot(ctx context.Context) (Boot, error) {
	var machineID, bootID string
	err := m.conn.Ask(ctx,
		remote.ReadFiles.With(machineIDFile).Into(&machineID),
		remote.ReadFiles.With(bootIDFile).Into(&bootID))
	return Boot{strings.TrimSpace(machineID), strings.TrimSpace(bootID)}, err
}

// StartReboot fails only if the machine refuses. The connection may well end before the answer comes.
func (m *Machine) StartReboot(ctx context.Context) error {
	results, err := m.conn.Run(ctx, remote.Timeout, remote.RebootMachine.With())
	if err != nil {
		return m.conn.Lost()
	}
	if err := results[0].Err(); err != nil {
		return fmt.Errorf("the machine refuses to reboot: %w", err)
	}
	return nil
}

// AfterReboot gives the same machine, with the same record, through a connection that has no claim yet.
func (m *Machine) AfterReboot(conn *remote.Conn) *Machine { return m.on(conn) }

// HasStarted fails until the container runtime answers, which may be later than sshd does.
func (m *Machine) HasStarted(ctx context.Context) error {
	_, err := m.runtime.List(ctx)
	return err
}

// ClaimAgain is Claim with the same choice about a full disk, for a claim that a reboot has ended.
func (m *Machine) ClaimAgain(ctx context.Context, proved remote.Stamps) error {
	return m.Claim(ctx, proved, m.mayUseMemory)
}
