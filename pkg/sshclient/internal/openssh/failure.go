package openssh

import (
	"cmp"
	"strings"

	"github.com/kubectl-belay/belay/pkg/sshclient/internal/child"
)

// Cause is why ssh failed.
type Cause int

// The causes.
const (
	Other Cause = iota
	Unresolved
	Refused
	TimedOut
	NoAlgorithm
	KeyUnknown
	KeyChanged
	Rejected
)

// Failure is an ssh that exited before it had logged in.
type Failure struct {
	Cause Cause
	// Said is its last line.
	Said string
}

func (f *Failure) Error() string { return f.Said }

// classify reads ssh's words, since it exits with 255 whatever the cause. It is never translated.
func classify(said string) *Failure {
	failure := &Failure{Said: cmp.Or(child.LastLine(said), "it exited with no message")}
	lastHas := func(words string) bool { return strings.Contains(failure.Said, words) }
	changed := strings.Contains(said, "HAS CHANGED") || strings.Contains(said, "REVOKED")
	switch {
	case lastHas("Host key verification failed") && changed:
		failure.Cause = KeyChanged
	case lastHas("Host key verification failed"):
		failure.Cause = KeyUnknown
	case lastHas("Permission denied ("), strings.Contains(said, "Too many authentication failures"):
		failure.Cause = Rejected
	case lastHas("Unable to negotiate"):
		failure.Cause = NoAlgorithm
	case lastHas("Could not resolve"):
		failure.Cause = Unresolved
	case lastHas("Connection refused"):
		failure.Cause = Refused
	case lastHas("timed out"):
		failure.Cause = TimedOut
	}
	return failure
}
