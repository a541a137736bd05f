//go:build bench

package tunnel

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"time"
)

// carefulScript is what the plugin replaces. Its fixed port keeps kubectl's discovery cache warm.
const carefulScript = `ssh -f -N -M -S script.socket -o ExitOnForwardFailure=yes -L 16443:api.lab.internal:6443 bastion
trap 'ssh -S script.socket -O exit bastion' EXIT
kubectl --server https://127.0.0.1:16443 --tls-server-name api.lab.internal get nodes`

const startMaster = `{ echo "ControlPath $HOME/master.socket"; cat .ssh/config; } >shared.config
ssh -F shared.config -fNM bastion >/dev/null 2>&1`

func run(ctx context.Context, line ...string) error {
	if output, err := exec.CommandContext(ctx, line[0], line[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w\n%s", line, err, output)
	}
	return nil
}

// interleave takes turns, and gives each contender's median.
func interleave(rounds int, contenders ...func() (float64, error)) ([]float64, error) {
	samples := make([][]float64, len(contenders))
	for round := range rounds {
		for turn := range contenders {
			which := (round + turn) % len(contenders)
			sample, err := contenders[which]()
			if err != nil {
				return nil, err
			}
			samples[which] = append(samples[which], sample)
		}
	}
	medians := make([]float64, len(contenders))
	for i, each := range samples {
		medians[i] = slices.Sorted(slices.Values(each))[rounds/2]
	}
	return medians, nil
}

func getNodes(ctx context.Context) (figures, error) {
	if err := run(ctx, "sh", "-ec", startMaster); err != nil {
		return nil, err
	}
	timed := func(line ...string) func() (float64, error) {
		return func() (float64, error) {
			began := time.Now()
			err := run(ctx, line...)
			return time.Since(began).Seconds() * 1000, err
		}
	}
	ms, err := interleave(31, timed("sh", "-ec", carefulScript), timed("kubectl", "bastion", "--", "get", "nodes"),
		timed("kubectl", "bastion", "--ssh-config", "shared.config", "--", "get", "nodes"))
	if err != nil {
		return nil, err
	}
	return figures{"script-ms": ms[0], "plugin-ms": ms[1], "master-ms": ms[2], "plugin/script": ms[1] / ms[0], "master/script": ms[2] / ms[0]},
		run(ctx, "ssh", "-F", "shared.config", "-O", "exit", "bastion")
}
