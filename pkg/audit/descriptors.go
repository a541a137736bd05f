package audit

import (
	"errors"
	"os"
	"strings"
	"syscall"
)

// ErrNoDescriptors ends an audit that would otherwise blame a server for this process's limit.
var ErrNoDescriptors = errors.New("the audit ran out of file descriptors")

const (
	// maxParallel lets hundreds of silent servers share one timeout.
	maxParallel = 256
	// A check may ask for two kinds of address, and then dial both.
	descriptorsPerCheck = 2
	// spareDescriptors are for the bastions, the plugins and the resolver's files.
	spareDescriptors = 32
)

// parallelism counts the free descriptors by taking them, which works on every system and allows
// for those that were inherited. Some shortages must be prevented, since they cannot be recognised:
// a resolver that cannot open /etc/hosts just says that there is no such host.
func parallelism(checks int) int {
	wanted := min(checks, maxParallel)
	if wanted <= 1 {
		return 1
	}
	free := 0
	for ; free < wanted*descriptorsPerCheck+spareDescriptors; free++ {
		taken, err := os.Open(os.DevNull)
		if isStarvation(err) {
			break
		} else if err != nil {
			return wanted
		}
		defer taken.Close()
	}
	return max(1, (free-spareDescriptors)/descriptorsPerCheck)
}

// isStarvation goes by the text, because the resolver and ssh pass on no more than that.
func isStarvation(err error) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), syscall.EMFILE.Error())
}
