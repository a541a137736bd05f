//go:build loopback

package loopback

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

// kubeconfigReaders are the ways in which the plugins come to use a kubeconfig, with the status of a refusal.
var kubeconfigReaders = map[string]int{
	"kubectl-kubeconfig_audit":                            1,
	"kubectl-kubeconfig_audit .kube":                      1,
	"kubectl-kubeconfig_audit fix --yes":                  1,
	"kubectl-bastion --via bastion -- get nodes":          125,
	"kubectl-bastion run --via bastion --flatten -- true": 125,
	"kubectl-bastion check --via bastion":                 1,
	"kubectl-teardown node node1 --dry-run":               2,
	"kubectl-teardown cluster --dry-run":                  2,
}

func hasRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func peakMiB(usage *syscall.Rusage) int64 {
	if runtime.GOOS == "darwin" {
		return usage.Maxrss >> 20
	}
	return usage.Maxrss >> 10
}

// expectCheapRefusal stops a command at 2 GiB, so that a fault fails the test and spares the machine.
func (u *user) expectCheapRefusal(command string, status int, says string) {
	u.t.Helper()
	limit := "ulimit -d 2097152; "
	if hasRaceDetector() {
		limit = "" // the race detector maps far more than it uses
	}
	process := u.Command(u.t.Context(), "sh", "-c", limit+"exec "+command)
	output, _ := process.CombinedOutput()
	peak := peakMiB(process.ProcessState.SysUsage().(*syscall.Rusage))
	u.t.Logf("%d MiB: %s", peak, command)
	// Linux counts this process's own peak in that of each child.
	var own syscall.Rusage
	expect.NoError(u.t, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
	isCheap := peak <= max(300, peakMiB(&own)) || hasRaceDetector()
	if process.ProcessState.ExitCode() != status || !strings.Contains(string(output), says) || !isCheap {
		u.t.Errorf("%s: %s at %d MiB, want %d and %q:\n%.400s",
			command, process.ProcessState, peak, status, says, output)
	}
}

func TestFileOfTooManyValuesIsRefusedBeforeItIsParsed(t *testing.T) {
	u := newUser(t)
	// awk writes the file, which keeps this process's own peak low.
	fill := func(head, unit, tail string, mebibytes int) {
		if hasRaceDetector() {
			mebibytes = 3 // memory is not judged, so the file need only pass the limits
		}
		u.write(homeConfig, adminKubeconfig()+head)
		const script = `awk -v s="$1" -v n="$2" \
			'BEGIN { while (length(s) < 2^20) s = s s; while (n--) printf "%s", s }'`
		expect.OK(t, u.sh("{ "+script+`; echo "$3"; } >>.kube/config`, unit, fmt.Sprint(mebibytes), tail))
	}
	fill("x: [", "1,", "1]", 30)
	for command, status := range kubeconfigReaders {
		u.expectCheapRefusal(command, status, "values")
	}
	u.expectCheapRefusal("kubectl-kubeconfig_audit - <.kube/config", 1, "values")
	for unit, says := range map[string]string{
		`- 1\n`: "values", `? 1\n`: "values", `\n\n#\n`: "values", `\n`: "lines",
	} {
		fill("x:\n", unit, "", 60)
		u.expectCheapRefusal("kubectl-kubeconfig_audit", 1, says)
	}
}

func TestEndlessFileThatAKubeconfigNamesIsRefused(t *testing.T) {
	u := newUser(t)
	u.write(homeConfig, withCA(adminKubeconfig(), "certificate-authority: /dev/zero"))
	for command, status := range kubeconfigReaders {
		u.expectCheapRefusal(command, status, "not a regular file")
	}

	expect.NoError(t, os.Truncate(u.write("huge", ""), 8<<30))
	certificate := "client-certificate-data: " + encoded(api.Admin.CertPEM)
	for _, fields := range []string{
		"client-certificate: %s, client-key-data: AAAA", certificate + ", client-key: %s", "tokenFile: %s",
		"token: hunter2, tokenFile: %s",
	} {
		u.write(homeConfig, withUser(adminKubeconfig(), fmt.Sprintf(fields, u.path("huge"))))
		u.expectCheapRefusal("kubectl-kubeconfig_audit", 1, "too large")
		u.expectCheapRefusal("kubectl-teardown node node1 --dry-run", 2, "too large")
	}

	u.write(homeConfig, adminKubeconfig())
	u.expectCheapRefusal("kubectl-teardown node node1 --dry-run --certificate-authority /dev/zero", 2, "regular file")
	u.expectCheapRefusal("kubectl-kubeconfig_audit --certificate-authority /dev/zero", 1, "regular file")
}
