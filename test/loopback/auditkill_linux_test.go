//go:build loopback

package loopback

import (
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

// runUntil has the kernel kill a command as it first makes a system call. A signal from outside
// would have to win a race with the write.
func runUntil(command *exec.Cmd, systemCall uint32) error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: systemCall, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_KILL_PROCESS},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: 4, Filter: &filter[0]}
	ended := make(chan error)
	go func() {
		// Only this thread and its children get the filter. It stays locked, so it ends with the goroutine.
		runtime.LockOSThread()
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if err != nil {
			ended <- err
			return
		}
		address := unsafe.Pointer(&program) //nolint:gosec // the kernel takes the program by its address
		_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(address))
		if errno != 0 {
			ended <- errno
			return
		}
		ended <- command.Run()
	}()
	return <-ended
}

func TestKillDuringTheWriteLeavesTheOldFileOrTheNew(t *testing.T) {
	t.Parallel()
	after := adminKubeconfig()
	before := withDangling(after)
	const backups = ".local/state/belay/backups"
	for name, test := range map[string]struct {
		systemCall uint32
		// reached is a shell's test that the kill came at that point.
		reached, leaves string
	}{
		"with the lock":          {unix.SYS_MKDIRAT, "! -e " + backups, before},
		"in the backup":          {unix.SYS_FSYNC, "-e " + backups + "/*/content", before},
		"with an empty new file": {unix.SYS_FCHOWN, "-e .kube/.config.belay-*", before},
		"before the rename":      {unix.SYS_RENAMEAT, "-s .kube/.config.belay-*", before},
		"after the rename":       {unix.SYS_UNLINKAT, "-e " + backups + "/*/backup.json", after},
	} {
		t.Run(name, func(t *testing.T) {
			u := newAuditor(t)
			u.write(homeConfig, before)
			const script = "ulimit -c 0; exec kubectl-kubeconfig_audit prune --yes --context=gone"
			prune := u.Command(t.Context(), "sh", "-c", script)
			err := runUntil(prune, test.systemCall)
			if prune.ProcessState == nil || prune.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGSYS {
				t.Fatalf("the kill did not land: %v", err)
			}
			expect.OK(t, u.sh("test -e .kube/config.lock; test "+test.reached))
			expect.Equal(t, u.read(homeConfig), test.leaves)

			expect.OK(t, u.sh("kubectl kubeconfig-audit prune --yes --timeout=1m"))
			expect.Equal(t, u.read(homeConfig), after)
			expect.OK(t, u.audit("undo", "--yes"))
			expect.Equal(t, u.read(homeConfig), before)
			expect.Equal(t, expect.OK(t, u.sh("ls -A .kube")), "config")
		})
	}
}
